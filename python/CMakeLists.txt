find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG QUIET)
if(NOT nanobind_FOUND OR nanobind_VERSION VERSION_LESS 2.10)
  message(FATAL_ERROR "MERCER_PYTHON needs nanobind 2.10 or later: ${Python_EXECUTABLE} -m pip install -U nanobind")
endif()

file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cpp)
# STABLE_ABI has an effect only with that last component, which a wheel asks for from Python 3.12 on.
nanobind_add_module(_core STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN mercer ${bindings})
get_target_property(nanobind_library _core LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX "^nanobind")
target_compile_options(${nanobind_library} PRIVATE -w)  # It is compiled here, but its warnings are not ours.
target_link_libraries(_core PRIVATE mercer_private)
# Our copy of the CUDA runtime must not meet PyTorch's.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mercer)
set(stub ${CMAKE_CURRENT_BINARY_DIR}/mercer/_core.pyi)
nanobind_add_stub(core_stub MODULE _core OUTPUT ${stub} PYTHON_PATH $<TARGET_FILE_DIR:_core> DEPENDS _core)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION mercer COMPONENT python)
  install(FILES ${stub} DESTINATION mercer COMPONENT python)
  return()
endif()

# A plain build assembles the package in this folder, so that PYTHONPATH=BUILD_DIR/python imports it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} mercer/*.py mercer/py.typed)
foreach(source IN LISTS sources)
  add_custom_command(OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/${source}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${source}
    DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${source} VERBATIM)
endforeach()
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
add_custom_target(mercer_python ALL DEPENDS core_stub ${sources})
