# Tests of what surrounds the library: its installed form, and the GPU software that it finds or misses.

set(folder ${PROJECT_SOURCE_DIR}/tests/install)

if(MERCER_CLI)
  add_test(NAME install COMMAND ${folder}/test_cmake_install.sh ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBEXECDIR})
  set_tests_properties(install PROPERTIES
    ENVIRONMENT "CMAKE=${CMAKE_COMMAND};CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS}")
endif()

if(MERCER_HAS_CUDA)
  find_package(CUDAToolkit REQUIRED)
  add_executable(mock_gpu_tests ${folder}/mock_gpu_test.cpp)
  target_include_directories(mock_gpu_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(mock_gpu_tests PRIVATE mercer_private GTest::gmock GTest::gtest_main)
  target_compile_options(mock_gpu_tests PRIVATE -O0)
  foreach(function cudaDriverGetVersion cudaGetDeviceCount cudaGetDeviceProperties cudaGetDeviceProperties_v2
                   cudaDeviceGetAttribute cudaFuncGetAttributes cudaSetDevice cudaMemGetInfo cudaMalloc dlopen)
    target_link_options(mock_gpu_tests PRIVATE LINKER:--wrap=${function})
  endforeach()

  add_library(mock_cuda_library MODULE ${folder}/mock_cuda_library.cpp)
  add_dependencies(mock_gpu_tests mock_cuda_library)
  target_compile_definitions(mock_gpu_tests PRIVATE MOCK_LIBRARY="$<TARGET_FILE:mock_cuda_library>")

  # A process takes its inventory of GPUs once, so each test has its own.
  include(GoogleTest)
  gtest_add_tests(TARGET mock_gpu_tests)
endif()
