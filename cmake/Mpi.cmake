# Adds the MPI back end to mercer_objects. It takes MPI's header, and links nothing: the library loads on first use.

set(MERCER_MPI AUTO CACHE STRING "Build the MPI back end: ON, OFF, or AUTO for wherever MPI is found")
if(MERCER_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 QUIET COMPONENTS CXX)
endif()
set(mpi_library ${MPI_CXX_LIBRARIES})
list(FILTER mpi_library INCLUDE REGEX "/libmpi(ch)?(_cray|_gnu[_0-9]*)?\\.so[.0-9]*$")

if(NOT MERCER_MPI OR NOT MPI_CXX_FOUND OR NOT mpi_library)
  if(MERCER_MPI AND NOT MERCER_MPI STREQUAL "AUTO")
    message(FATAL_ERROR "MERCER_MPI is on, but no shared MPI 3 library was found. Set MPI_CXX_COMPILER to its mpicxx.")
  endif()
  message(STATUS "Mercer: building without MPI, so the program runs in one process (Python can still use mpi4py)")
  target_sources(mercer_objects PRIVATE backends/mpi/absent.cpp)
  return()
endif()

# libmpi.so.40.30.4 is loaded as libmpi.so.40.
list(GET mpi_library 0 mpi_library)
file(REAL_PATH ${mpi_library} mpi_library)
cmake_path(GET mpi_library PARENT_PATH mpi_folder)
cmake_path(GET mpi_library FILENAME mpi_soname)
string(REGEX MATCH "^.*\\.so(\\.[0-9]+)?" mpi_soname ${mpi_soname})
list(TRANSFORM MPI_CXX_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mpi_includes)

target_sources(mercer_objects PRIVATE backends/mpi/transport.cpp)
set_source_files_properties(backends/mpi/transport.cpp PROPERTIES
  COMPILE_OPTIONS "${mpi_includes}"
  COMPILE_DEFINITIONS "OMPI_SKIP_MPICXX;MPICH_SKIP_MPICXX;MERCER_MPI_SONAME=\"${mpi_soname}\";MERCER_MPI_FOLDER=\"${mpi_folder}\"")
message(STATUS "Mercer: building for MPI, which loads from ${mpi_soname} when it is used")
