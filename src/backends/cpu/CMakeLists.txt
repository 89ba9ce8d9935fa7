target_sources(mercer_objects PRIVATE
  backend.cpp
  blas.cpp
  basis_loops.cpp
  basis_ops.cpp
  block_ops.cpp
  cached_values.cpp
  dense_ops.cpp
  density_ops.cpp
  grid_ops.cpp
  image_ops.cpp
  kernel_ops.cpp
  loss_ops.cpp
  net_loops.cpp
  net_ops.cpp
  pair_loops.cpp
  point_loops.cpp
  row_cache.cpp
  shift_ops.cpp
  smo_loops.cpp
  smo_ops.cpp
  spatial_ops.cpp)
set_source_files_properties(blas.cpp TARGET_DIRECTORY mercer_objects PROPERTIES
  INCLUDE_DIRECTORIES ${MERCER_OPENBLAS_HEADERS} COMPILE_DEFINITIONS MERCER_OPENBLAS_FILE="${MERCER_OPENBLAS_FILE}")
