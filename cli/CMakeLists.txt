file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(mercer_cli ${sources})
set_target_properties(mercer_cli PROPERTIES OUTPUT_NAME mercer)
target_include_directories(mercer_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(mercer_cli PRIVATE mercer_private mercer_images CLI11::CLI11)
install(TARGETS mercer_cli RUNTIME COMPONENT program)

# Links under LIBSVM's names, in a folder of their own so that they replace nothing: bin/libsvm in the build, and
# libexec/mercer once installed.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_BINDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBEXECDIR}/mercer
           OUTPUT_VARIABLE links_to_program)
file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/libsvm ${CMAKE_CURRENT_BINARY_DIR}/links)
foreach(tool svm-train svm-predict svm-scale)
  file(CREATE_LINK ../mercer ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/libsvm/${tool} SYMBOLIC)
  file(CREATE_LINK ${links_to_program}/mercer ${CMAKE_CURRENT_BINARY_DIR}/links/${tool} SYMBOLIC)
endforeach()
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/links/ DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/mercer COMPONENT program)
