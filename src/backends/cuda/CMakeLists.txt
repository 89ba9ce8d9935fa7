find_package(CUDAToolkit REQUIRED)

target_sources(mercer_objects PRIVATE
  backend.cpp
  card.cpp
  dense_ops.cpp
  kernel_ops.cpp
  memory.cpp
  smo_ops.cpp
  split_product.cpp
  transfer.cpp
  density_ops.cu
  basis_ops.cu
  basis_points.cu
  basis_subspaces.cu
  block_ops.cu
  elementwise.cu
  far_rows.cu
  gram_values.cu
  grid_ops.cu
  image_ops.cu
  loss_ops.cu
  net_images.cu
  net_layers.cu
  net_patterns.cu
  net_top.cu
  pack.cu
  pairs_double_tensor.cu
  pairs_double_guarded.cu
  pairs_hopper.cu
  pairs_hopper_guarded.cu
  pairs_few_dims.cu
  pairs_scalar_double.cu
  pairs_scalar_float.cu
  pairs_short_split.cu
  pairs_split.cu
  pairs_wide.cu
  shift_ops.cu
  smo_optimise.cu
  smo_passes.cu
  smo_select.cu
  spatial_ops.cu
  statistics.cu
  vector_ops.cu
  vote_ops.cu
  weights.cu)
# cuBLAS and cuSOLVER are loaded on first use: from the usual places, or else from the toolkit.
set_source_files_properties(dense_ops.cpp TARGET_DIRECTORY mercer_objects
  PROPERTIES COMPILE_DEFINITIONS MERCER_CUDA_LIBRARY_FOLDER="${CUDAToolkit_LIBRARY_DIR}")
target_compile_options(mercer_objects PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${MERCER_CUDA_FLAGS}>")
target_include_directories(mercer_objects SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
# The static runtime loads the driver on first use, so one binary starts with or without a GPU.
get_target_property(cuda_runtime CUDA::cudart_static IMPORTED_LOCATION)
target_link_libraries(mercer_objects PRIVATE ${cuda_runtime} ${CMAKE_DL_LIBS} rt)
