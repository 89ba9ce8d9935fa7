# Installed packages come first. The small ones fall back to a pinned download, which builds as a static library.

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(LibArchive 3.3.3 REQUIRED)  # The first that reads zstd.
find_package(Iconv REQUIRED)
find_library(MERCER_UTF8PROC_FILE utf8proc REQUIRED)
find_path(MERCER_UTF8PROC_HEADERS utf8proc.h REQUIRED)
# OpenBLAS is not linked, but loaded on first use.
find_library(MERCER_OPENBLAS_FILE openblas REQUIRED)
find_path(MERCER_OPENBLAS_HEADERS openblas_config.h PATH_SUFFIXES openblas openblas-pthread openblas-openmp REQUIRED)

include(FetchContent)
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)  # Extracted files get the time of extraction.
endif()

# mercer_fetch(NAME OWNER/REPOSITORY COMMIT [TARGETS target...] [OFF option...])
# -DFETCHCONTENT_SOURCE_DIR_<NAME>=FOLDER uses a local copy instead.
function(mercer_fetch name repository commit)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "TARGETS;OFF")
  string(TOUPPER ${name} upper_name)
  if(FETCHCONTENT_FULLY_DISCONNECTED AND NOT FETCHCONTENT_SOURCE_DIR_${upper_name})
    message(FATAL_ERROR "${name} was not found, and downloads are off. Install it, or add it to CMAKE_PREFIX_PATH.")
  endif()
  message(STATUS "Mercer: ${name} is missing or too old, so it is built from ${repository}")
  foreach(option IN LISTS arg_OFF ITEMS BUILD_SHARED_LIBS)
    set(${option} OFF CACHE BOOL "")
  endforeach()
  FetchContent_Declare(${name} URL https://github.com/${repository}/archive/${commit}.tar.gz)
  FetchContent_MakeAvailable(${name})
  # As with an installed package, warnings in its headers are not ours.
  foreach(target IN LISTS arg_TARGETS)
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_SYSTEM_INCLUDE_DIRECTORIES
                 $<TARGET_PROPERTY:${target},INTERFACE_INCLUDE_DIRECTORIES>)
  endforeach()
endfunction()

find_package(hwy 1.0 QUIET)
if(NOT hwy_FOUND)
  mercer_fetch(hwy google/highway 457c891775a7397bdb0376bb1031e6e027af1c48  # 1.2.0
    TARGETS hwy OFF HWY_ENABLE_CONTRIB HWY_ENABLE_EXAMPLES HWY_ENABLE_INSTALL HWY_ENABLE_TESTS)
  if(NOT TARGET hwy::hwy)
    add_library(hwy::hwy ALIAS hwy)
  endif()
endif()

find_package(fmt 9 QUIET)
if(NOT fmt_FOUND)
  mercer_fetch(fmt fmtlib/fmt 40626af88bd7df9a5fb80be7b25ac85b122d6c21  # 11.2.0
    TARGETS fmt OFF FMT_INSTALL)
endif()

find_package(nlohmann_json 3.10 QUIET)
if(NOT nlohmann_json_FOUND)
  mercer_fetch(nlohmann_json nlohmann/json 9cca280a4d0ccf0c08f47a99aa71d1b0e52f8d03  # 3.11.3
    TARGETS nlohmann_json)
endif()

find_package(FastFloat QUIET)
if(NOT FastFloat_FOUND)
  mercer_fetch(fast_float fastfloat/fast_float 50a80a73ab2ab256ba1c3bf86923ddd8b4202bc7  # 8.0.2
    TARGETS fast_float OFF FASTFLOAT_INSTALL)
endif()

if(SKBUILD AND MERCER_CLI)
  find_package(PNG 1.6)
  find_package(JPEG)
  if(NOT PNG_FOUND OR NOT JPEG_FOUND)
    message(WARNING "Mercer: building the Python package without the program, which needs libpng and libjpeg")
    set(MERCER_CLI OFF)
  endif()
endif()

if(MERCER_CLI)
  find_package(PNG 1.6 REQUIRED)
  find_package(JPEG REQUIRED)
  find_package(CLI11 2.1 QUIET)
  if(NOT CLI11_FOUND)
    mercer_fetch(CLI11 CLIUtils/CLI11 4160d259d961cd393fd8d67590a8c7d210207348  # 2.5.0
      TARGETS CLI11)
  endif()
endif()

if(MERCER_TESTS)
  find_package(GTest QUIET)
  if(NOT TARGET GTest::gmock)
    mercer_fetch(googletest google/googletest 52eb8108c5bdec04579160ae17225d66034bd723  # 1.17.0
      OFF INSTALL_GTEST)
  endif()
endif()
