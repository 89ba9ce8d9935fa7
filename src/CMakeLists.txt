# The layers are compiled once. The front ends and tests link them statically, with the private
# headers (mercer_private); C++ users get a shared library that hides every dependency (mercer::mercer).

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
# These depend on what the machine has, and are added below.
list(FILTER sources EXCLUDE REGEX "^(backends/(cuda|mpi)/|io/images/|runtime/gpu_)")
add_library(mercer_objects OBJECT ${sources})
target_include_directories(mercer_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(mercer_objects
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE hwy::hwy OpenMP::OpenMP_CXX ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_link_libraries(mercer_objects PRIVATE LibArchive::LibArchive Iconv::Iconv FastFloat::fast_float ${MERCER_UTF8PROC_FILE})
target_include_directories(mercer_objects PRIVATE ${MERCER_UTF8PROC_HEADERS})
set_source_files_properties(runtime/context.cpp PROPERTIES COMPILE_DEFINITIONS MERCER_VERSION="${PROJECT_VERSION}")
# These let loops with comparisons and roots vectorise, and small functions inline. No result changes.
target_compile_options(mercer_objects PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fno-trapping-math;-fno-math-errno;-fno-semantic-interposition>")
set_source_files_properties(backends/cpu/device/blas.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${MERCER_OPENBLAS_HEADERS} COMPILE_DEFINITIONS MERCER_OPENBLAS_FILE="${MERCER_OPENBLAS_FILE}")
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
  add_library(mercer_images STATIC io/images/image.cpp io/images/jpeg.cpp io/images/png.cpp)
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
