add_executable(mercer_tests
  support/backends.cpp
  support/reference.cpp
  core/cgroup_test.cpp
  core/checkpoint_test.cpp
  core/communicator_test.cpp
  core/parallel_test.cpp
  ops/approximate_sum_test.cpp
  ops/guarded_products_test.cpp
  ops/kernel_accuracy_test.cpp
  ops/kernel_cases.cpp
  ops/kernel_expression_test.cpp
  ops/kernel_gradient_test.cpp
  ops/kernel_sum_test.cpp
  ops/tensor_core_test.cpp
  ops/workers_test.cpp
  models/density_test.cpp
  models/net_test.cpp
  models/sparse_grid_test.cpp
  solvers/conjugate_gradients_test.cpp
  solvers/dual_solver_test.cpp
  solvers/lbfgs_test.cpp
  solvers/slices_test.cpp
  models/svc_test.cpp
  runtime/budget_test.cpp
  runtime/context_test.cpp)
target_include_directories(mercer_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(mercer_tests PRIVATE mercer_private hwy::hwy GTest::gmock GTest::gtest_main)
# Tests are slow to optimise and gain nothing by it; their plain reference does.
target_compile_options(mercer_tests PRIVATE -O0)
set_source_files_properties(support/reference.cpp ops/kernel_cases.cpp ops/tensor_core_test.cpp PROPERTIES COMPILE_OPTIONS -O2)
add_subdirectory(io)
add_subdirectory(simulated_card)

add_test(NAME mercer_tests COMMAND mercer_tests --gtest_brief=1)

# The example sees only what a user does: the public headers and the shared library. 200 (e^-0.5 + e^-2) = 148.37.
add_executable(classify ${PROJECT_SOURCE_DIR}/examples/classify.cpp)
target_link_libraries(classify PRIVATE mercer::mercer)
add_test(NAME example COMMAND classify)
set_tests_properties(example PROPERTIES PASS_REGULAR_EXPRESSION "are separated.*is 148\\.37")
