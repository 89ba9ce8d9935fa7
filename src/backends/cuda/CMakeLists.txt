find_package(CUDAToolkit REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.cu)
target_sources(mercer_objects PRIVATE ${sources})
# cuBLAS and cuSOLVER are loaded on first use: from the usual places, or else from the toolkit.
set_source_files_properties(device/dense_ops.cpp TARGET_DIRECTORY mercer_objects
  PROPERTIES COMPILE_DEFINITIONS MERCER_CUDA_LIBRARY_FOLDER="${CUDAToolkit_LIBRARY_DIR}")
target_compile_options(mercer_objects PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${MERCER_CUDA_FLAGS}>")
target_include_directories(mercer_objects SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
# The static runtime loads the driver on first use, so one binary starts with or without a GPU.
get_target_property(cuda_runtime CUDA::cudart_static IMPORTED_LOCATION)
target_link_libraries(mercer_objects PRIVATE ${cuda_runtime} ${CMAKE_DL_LIBS} rt)
