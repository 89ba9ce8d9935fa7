# A user's project, which sees only the installed files.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(mercer 0.1 REQUIRED)
add_executable(classify ../../../examples/classify.cpp)
target_link_libraries(classify PRIVATE mercer::mercer)
