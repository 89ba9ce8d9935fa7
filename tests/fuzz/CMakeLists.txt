# A project of its own, since libFuzzer needs Clang. It compiles the readers again under the sanitizers, and takes the
# rest of the library from an ordinary build. scripts/fuzz.sh drives it.
cmake_minimum_required(VERSION 3.22)
project(mercer_fuzz LANGUAGES CXX)

set(MERCER_BUILD "" CACHE PATH "An ordinary build of Mercer")
set(CMAKE_CXX_STANDARD 20)
cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(ZLIB REQUIRED)
find_package(LibArchive REQUIRED)
find_package(FastFloat REQUIRED)
find_package(CUDAToolkit QUIET)

file(GLOB_RECURSE readers CONFIGURE_DEPENDS ${root}/src/io/*.cpp ${root}/src/estimators/model_file.cpp
     ${root}/src/estimators/kinds/*_model.cpp ${root}/src/core/parameters.cpp
     ${root}/src/estimators/libsvm/libsvm_model*.cpp)
list(FILTER readers EXCLUDE REGEX "/io/images/")
add_library(readers OBJECT ${readers} ${root}/src/core/sparse.cpp)
target_include_directories(readers PUBLIC ${root}/include ${root}/src)
target_compile_definitions(readers PUBLIC _GLIBCXX_ASSERTIONS)
target_compile_options(readers PUBLIC -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
target_link_libraries(readers PUBLIC ${MERCER_BUILD}/src/libmercer_private.a fmt::fmt hwy::hwy ZLIB::ZLIB -l:libgomp.so.1
                      LibArchive::LibArchive FastFloat::fast_float utf8proc
                      ${CMAKE_DL_LIBS} $<TARGET_NAME_IF_EXISTS:CUDA::cudart_static>)

foreach(target IN ITEMS table model libsvm_files)
  add_executable(fuzz_${target} ${target}.cpp)
  target_link_libraries(fuzz_${target} PRIVATE readers)
  target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer,address,undefined)
endforeach()
