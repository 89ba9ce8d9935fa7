add_executable(mercer_cli
  command_line.cpp
  console.cpp
  csv_output.cpp
  datasets.cpp
  interrupt.cpp
  main.cpp
  option_values.cpp
  report.cpp
  shared_options.cpp
  sum_inputs.cpp
  plot/plot.cpp
  plot/scale.cpp
  plot/svg.cpp
  training_data.cpp
  commands/bandwidth.cpp
  commands/devices.cpp
  commands/inspect.cpp
  commands/predict.cpp
  commands/score.cpp
  commands/segment.cpp
  commands/sum.cpp
  commands/train.cpp
  kinds/classes.cpp
  kinds/classifier.cpp
  kinds/file_units.cpp
  kinds/kde.cpp
  kinds/kde_plot.cpp
  kinds/kernel_options.cpp
  kinds/mean_shift.cpp
  kinds/kinds.cpp
  kinds/regressor.cpp
  kinds/svc.cpp)
set_target_properties(mercer_cli PROPERTIES OUTPUT_NAME mercer)
target_include_directories(mercer_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(mercer_cli PRIVATE mercer_private mercer_images CLI11::CLI11)
install(TARGETS mercer_cli RUNTIME COMPONENT program)
