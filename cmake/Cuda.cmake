# Sets MERCER_HAS_CUDA, and enables the CUDA language if so.

set(MERCER_HAS_CUDA OFF)
add_custom_target(other_gpu_code)  # src/backends/cuda fills it.
if(NOT MERCER_CUDA)
  message(STATUS "Mercer: building for the CPU alone (MERCER_CUDA is off)")
  return()
endif()

# Older CMake rejects "90a" as an architecture, so the flags are written out below.
set(CMAKE_CUDA_ARCHITECTURES OFF)
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(MERCER_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
  if(MERCER_NVCC)
    set(ENV{CUDACXX} ${MERCER_NVCC})
  endif()
endif()
include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
endif()

if(NOT CMAKE_CUDA_COMPILER OR CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.4)
  if(NOT MERCER_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "MERCER_CUDA is on, but no working nvcc 12.4 or later was found. Set CUDACXX to its path.")
  endif()
  message(STATUS "Mercer: building for the CPU alone (no working nvcc 12.4 or later was found)")
  return()
endif()

set(MERCER_HAS_CUDA ON)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
# CMake before 3.25.2 does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(MERCER_CUDA_FLAGS --expt-relaxed-constexpr -Xfatbin=-compress-all)
include(${CMAKE_CURRENT_LIST_DIR}/CudaArchitectures.cmake)
mercer_choose_architectures(MERCER_GPU_CODE "${MERCER_CUDA_ARCHITECTURES}" ${CMAKE_CUDA_COMPILER})
mercer_architecture_flags(MERCER_GPU_CODE_FLAGS ${MERCER_GPU_CODE})
message(STATUS "Mercer: building GPU code for ${MERCER_GPU_CODE}")
