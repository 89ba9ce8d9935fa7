file(GLOB sources CONFIGURE_DEPENDS support/*.cpp core/*.cpp ops/*.cpp solvers/*.cpp models/*.cpp runtime/*.cpp io/*.cpp
     estimators/*.cpp)
add_executable(mercer_tests ${sources})
target_include_directories(mercer_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(mercer_tests PRIVATE mercer_private hwy::hwy GTest::gmock GTest::gtest_main)
# Tests are slow to optimise and gain nothing by it; their plain reference does.
target_compile_options(mercer_tests PRIVATE -O0)
set_source_files_properties(support/reference.cpp ops/basis_matrix_test.cpp ops/kernel_cases.cpp ops/nearest_test.cpp
  ops/tensor_core_test.cpp PROPERTIES COMPILE_OPTIONS -O2)

# In halves, which CTest can run at once.
foreach(shard IN ITEMS 0 1)
  add_test(NAME mercer_tests_${shard} COMMAND mercer_tests --gtest_brief=1)
  set_tests_properties(mercer_tests_${shard} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
endforeach()

# These see only what a user does. The first need only compile and link, and tests/cli runs the second.
foreach(source IN ITEMS compatibility/documented_names.cpp estimators/programs/fit_typed.cpp)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE mercer::mercer)
  target_compile_options(${name} PRIVATE -O0)
endforeach()

# The example sees only what a user does: the public headers and the shared library. 200 (e^-0.5 + e^-2) = 148.37.
add_executable(classify ${PROJECT_SOURCE_DIR}/examples/classify.cpp)
target_link_libraries(classify PRIVATE mercer::mercer)
add_test(NAME example COMMAND classify)
set_tests_properties(example PROPERTIES PASS_REGULAR_EXPRESSION "are separated.*is 148\\.37")
