# What pip installs beside the extension. python/_mercer_wheel starts the program from here.

add_custom_target(mercer_wheel DEPENDS core_stub)
if(MERCER_CLI)
  add_dependencies(mercer_wheel mercer_cli)
  install(TARGETS mercer_cli RUNTIME DESTINATION _mercer_wheel/bin COMPONENT python)
endif()
