# The layers are compiled once. The front ends and tests link them statically, with the private
# headers (mercer_private); C++ users get a shared library that hides every dependency (mercer::mercer).

add_library(mercer_objects OBJECT
  core/cgroup.cpp
  core/checkpoint.cpp
  core/communicator.cpp
  core/cpus.cpp
  core/host_copy.cpp
  core/host_memory.cpp
  core/matrix.cpp
  core/parallel.cpp
  core/retry.cpp
  core/selection.cpp
  core/shared_library.cpp
  core/sparse.cpp
  core/thread_pool.cpp
  ops/approximate_sum.cpp
  ops/curve_guard.cpp
  ops/kernel_families.cpp
  ops/point_samples.cpp
  ops/special_curves.cpp
  ops/tabulated_curve.cpp
  ops/term_blocks.cpp
  ops/basis_matrix.cpp
  ops/basis_plan.cpp
  ops/basis_schedule.cpp
  ops/dense_rows.cpp
  ops/grid_sum.cpp
  ops/kernel.cpp
  ops/kernel_expression.cpp
  ops/kernel_product.cpp
  ops/kernel_rows.cpp
  ops/listed_rows.cpp
  ops/near_tiles.cpp
  ops/net_ops.cpp
  ops/pair_operator.cpp
  ops/point_set.cpp
  ops/recomputed_values.cpp
  ops/row_shard.cpp
  ops/sharded_rows.cpp
  ops/symmetric_sum.cpp
  ops/term_geometry.cpp
  ops/vectors.cpp
  ops/workers.cpp
  ops/sorted_points.cpp
  ops/sorted_sum.cpp
  ops/sparse_points.cpp
  ops/tile_sum.cpp
  solvers/cholesky.cpp
  solvers/chunked_start.cpp
  solvers/conjugate_gradients.cpp
  solvers/direct_inverse.cpp
  solvers/dual_batch_planner.cpp
  solvers/dual_convergence.cpp
  solvers/dual_part.cpp
  solvers/dual_solver.cpp
  solvers/dual_state.cpp
  solvers/iterative_inverse.cpp
  solvers/kernel_system.cpp
  solvers/lanczos.cpp
  solvers/lbfgs.cpp
  solvers/levenberg_marquardt.cpp
  solvers/preconditioner.cpp
  solvers/sharded_rounds.cpp
  solvers/shared_working_set.cpp
  solvers/unsettled.cpp
  solvers/working_set_solver.cpp
  models/class_labels.cpp
  models/host_rows.cpp
  models/kernel_sum.cpp
  models/density/bandwidth.cpp
  models/density/column.cpp
  models/density/density_fit.cpp
  models/density/density_kernel.cpp
  models/density/density_model.cpp
  models/density/left_out_likelihood.cpp
  models/density/left_out_sums.cpp
  models/density/outlier_threshold.cpp
  models/density/pair_moments.cpp
  models/density/sheather_jones.cpp
  models/gp/curve_slopes.cpp
  models/gp/free_parameters.cpp
  models/gp/gp_fit.cpp
  models/gp/learning.cpp
  models/gp/likelihood.cpp
  models/gp/posterior.cpp
  models/gp/term_slopes.cpp
  models/mean_shift/binned_seeds.cpp
  models/mean_shift/distinct_modes.cpp
  models/mean_shift/mean_shift.cpp
  models/mean_shift/modes.cpp
  models/mean_shift/regions.cpp
  models/mean_shift/segmentation.cpp
  models/ranking/preferences.cpp
  models/ranking/ranker.cpp
  models/regression/expansion.cpp
  models/regression/kernel_ridge.cpp
  models/regression/rbf.cpp
  models/regression/solver_choice.cpp
  models/scores.cpp
  models/sharded_sum.cpp
  models/sparse_grid/adaptivity.cpp
  models/sparse_grid/fit.cpp
  models/sparse_grid/grid.cpp
  models/sparse_grid/least_squares.cpp
  models/sparse_grid/model.cpp
  models/svm/calibration.cpp
  models/svm/collapse.cpp
  models/svm/fit.cpp
  models/svm/folds.cpp
  models/svm/formulations.cpp
  models/svm/held_out_answers.cpp
  models/svm/model.cpp
  models/svm/prediction.cpp
  models/svm/prepared_support.cpp
  models/svm/scale_gamma.cpp
  models/svm/solve_machines.cpp
  models/svm/training_set.cpp
  models/svm/validation.cpp
  models/svm/validation_scores.cpp
  runtime/budget.cpp
  runtime/context.cpp)
target_include_directories(mercer_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(mercer_objects
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE hwy::hwy OpenMP::OpenMP_CXX ZLIB::ZLIB ${CMAKE_DL_LIBS})
set_source_files_properties(runtime/context.cpp PROPERTIES COMPILE_DEFINITIONS MERCER_VERSION="${PROJECT_VERSION}")
# These let loops with comparisons and roots vectorise, and small functions inline. No result changes.
target_compile_options(mercer_objects PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fno-trapping-math;-fno-math-errno;-fno-semantic-interposition>")
add_subdirectory(models/net)
add_subdirectory(backends/cpu)
add_subdirectory(io)
include(${PROJECT_SOURCE_DIR}/cmake/Mpi.cmake)

if(MERCER_HAS_CUDA)
  add_subdirectory(backends/cuda)
  target_sources(mercer_objects PRIVATE runtime/gpu_cuda.cpp)
else()
  target_sources(mercer_objects PRIVATE runtime/gpu_absent.cpp)
endif()

add_library(mercer_private STATIC)
target_link_libraries(mercer_private PUBLIC mercer_objects)

# Only the program reads images, so the library and the wheel need neither libpng nor libjpeg.
if(MERCER_CLI)
  add_library(mercer_images STATIC io/image.cpp io/jpeg.cpp io/png.cpp)
  target_link_libraries(mercer_images PUBLIC mercer_private PRIVATE PNG::PNG JPEG::JPEG)
endif()

if(NOT SKBUILD)
  add_library(mercer SHARED)
  add_library(mercer::mercer ALIAS mercer)
  target_link_libraries(mercer PRIVATE mercer_objects)
  target_compile_features(mercer INTERFACE cxx_std_20)
  target_include_directories(mercer INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # The promise is source compatibility, so each minor version has its own binary name.
  set_target_properties(mercer PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} LINKER_LANGUAGE CXX)

  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(mercer-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(TARGETS mercer EXPORT mercer)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/mercer TYPE INCLUDE)
  install(EXPORT mercer NAMESPACE mercer:: FILE mercer-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/mercer)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mercer-config-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/mercer)
endif()
