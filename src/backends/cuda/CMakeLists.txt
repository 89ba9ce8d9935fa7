find_package(CUDAToolkit REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.cu)
target_sources(mercer_objects PRIVATE ${sources})
# cuBLAS and cuSOLVER are loaded on first use: from the usual places, or else from the toolkit.
set_source_files_properties(device/dense_ops.cpp TARGET_DIRECTORY mercer_objects
  PROPERTIES COMPILE_DEFINITIONS MERCER_CUDA_LIBRARY_FOLDER="${CUDAToolkit_LIBRARY_DIR}")
list(JOIN MERCER_GPU_CODE " " listed)
set_source_files_properties(device/gpu.cpp TARGET_DIRECTORY mercer_objects
  PROPERTIES COMPILE_DEFINITIONS MERCER_CUDA_ARCHITECTURES="${listed}")
target_compile_options(mercer_objects PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${MERCER_CUDA_FLAGS};${MERCER_GPU_CODE_FLAGS}>")
target_include_directories(mercer_objects SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
# The static runtime loads the driver on first use, so one binary starts with or without a GPU.
get_target_property(cuda_runtime CUDA::cudart_static IMPORTED_LOCATION)
target_link_libraries(mercer_objects PRIVATE ${cuda_runtime} ${CMAKE_DL_LIBS} rt)

# The target `other_gpu_code` compiles what a build for 7.5 alone does not: each branch on __CUDA_ARCH__, in the
# quickest file that has it, and all of Hopper's own kernels. Nothing links it.
function(compile_for architecture)
  mercer_architecture_flags(flags ${architecture})
  add_library(gpu_code_${architecture} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(gpu_code_${architecture} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(gpu_code_${architecture} PRIVATE fmt::fmt)
  target_compile_options(gpu_code_${architecture} PRIVATE ${MERCER_CUDA_FLAGS} ${flags})
  add_dependencies(other_gpu_code gpu_code_${architecture})
endfunction()
compile_for(80 pairs/pairs_short_split.cu svm/smo_optimise.cu)
compile_for(90a net/net_top.cu pairs/pairs_hopper.cu pairs/pairs_hopper_guarded.cu pairs/pairs_screen.cu pairs/pairs_wide.cu)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
  compile_for(120 pairs/pairs_double_tensor.cu pairs/pairs_screen.cu sparse_grid/basis_subspaces.cu)
endif()
