# The tests, the program and the Python package, linked again in BUILD/simulated with a GPU that the CPU plays.
# The linker meets its definitions of runtime/gpu.hpp first, and so leaves out the library's.

set(folder ${PROJECT_BINARY_DIR}/simulated)

add_library(simulated_card OBJECT backend.cpp memory.cpp)
target_include_directories(simulated_card PRIVATE ..)
target_link_libraries(simulated_card PRIVATE mercer_private)

function(link_again target original destination name)
  get_target_property(libraries ${original} LINK_LIBRARIES)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${original}>)
  target_link_libraries(${target} PRIVATE simulated_card ${libraries})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} PREFIX "" LINKER_LANGUAGE CXX
    RUNTIME_OUTPUT_DIRECTORY ${folder}/${destination} LIBRARY_OUTPUT_DIRECTORY ${folder}/${destination})
endfunction()

add_executable(simulated_tests memory_test.cpp workers_test.cpp)
target_include_directories(simulated_tests PRIVATE ..)
target_compile_options(simulated_tests PRIVATE -O0)
link_again(simulated_tests mercer_tests bin mercer_tests)
# One test's size is meant for a real GPU.
# The simulation adds as the CPU does, so it cannot give a tensor core's bits.
add_test(NAME simulated_card COMMAND simulated_tests --gtest_brief=1
  --gtest_filter=SimulatedCard*:*/cuda*-*general*:*SpanSeveralSlices*:RealTensorCores*)

if(MERCER_CLI)
  add_executable(simulated_cli)
  link_again(simulated_cli mercer_cli bin mercer)
endif()

if(MERCER_PYTHON)
  add_library(simulated_core MODULE arrays.cpp)
  target_include_directories(simulated_core PRIVATE ..)
  link_again(simulated_core _core python/mercer _core)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/mercer/*.py)
  file(MAKE_DIRECTORY ${folder}/python/mercer)
  foreach(source IN LISTS sources)
    cmake_path(GET source FILENAME name)
    file(CREATE_LINK ${source} ${folder}/python/mercer/${name} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/cupy.py ${folder}/python/cupy.py SYMBOLIC)
endif()
