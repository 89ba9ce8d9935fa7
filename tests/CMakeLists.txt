add_executable(mercer_tests)
target_include_directories(mercer_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(mercer_tests PRIVATE mercer_private GTest::gmock GTest::gtest_main)
add_subdirectory(io)

add_test(NAME mercer_tests COMMAND mercer_tests)
