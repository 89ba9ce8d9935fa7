add_executable(mercer_cli
  command_line.cpp
  console.cpp
  csv_output.cpp
  datasets.cpp
  file_checks.cpp
  interrupt.cpp
  main.cpp
  option_values.cpp
  ranks.cpp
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
  commands/tune.cpp
  kinds/classes.cpp
  kinds/classifier.cpp
  kinds/file_units.cpp
  kinds/gp.cpp
  kinds/gp_plot.cpp
  kinds/kde.cpp
  kinds/kde_plot.cpp
  kinds/kernel_options.cpp
  kinds/kernel_regression.cpp
  kinds/mean_shift.cpp
  kinds/kinds.cpp
  kinds/net.cpp
  kinds/net_arguments.cpp
  kinds/rank.cpp
  kinds/regressor.cpp
  kinds/sparse_grid.cpp
  kinds/svm.cpp
  kinds/svm_arguments.cpp
  libsvm/messages.cpp
  libsvm/svm_predict.cpp
  libsvm/svm_scale.cpp
  libsvm/svm_train.cpp
  libsvm/tools.cpp)
set_target_properties(mercer_cli PROPERTIES OUTPUT_NAME mercer)
target_include_directories(mercer_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(mercer_cli PRIVATE mercer_private mercer_images CLI11::CLI11)
install(TARGETS mercer_cli RUNTIME COMPONENT program)

# Links under LIBSVM's names, in a folder of their own so that they replace nothing: bin/libsvm in the build, and
# libexec/mercer once installed.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_BINDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBEXECDIR}/mercer
           OUTPUT_VARIABLE links_to_program)
file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/libsvm ${CMAKE_CURRENT_BINARY_DIR}/links)
foreach(tool svm-train svm-predict svm-scale)
  file(CREATE_LINK ../mercer ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/libsvm/${tool} SYMBOLIC)
  file(CREATE_LINK ${links_to_program}/mercer ${CMAKE_CURRENT_BINARY_DIR}/links/${tool} SYMBOLIC)
endforeach()
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/links/ DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/mercer COMPONENT program)
