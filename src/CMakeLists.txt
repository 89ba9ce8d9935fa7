# The layers are compiled once. The front ends and tests link them statically, with the private
# headers (mercer_private); C++ users get a shared library that hides every dependency (mercer::mercer).

add_library(mercer_objects OBJECT)
target_include_directories(mercer_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(mercer_objects
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE hwy::hwy OpenMP::OpenMP_CXX ZLIB::ZLIB)
add_subdirectory(io)

add_library(mercer_private STATIC)
target_link_libraries(mercer_private PUBLIC mercer_objects)
