# Keys, tables and calls. ../registry has what is registered at run time.
dispatch_add_other_tests(EVERY_DEVICE)

add_executable(test_dispatch_environment_child ../support/environment_child.c)
target_link_libraries(test_dispatch_environment_child PRIVATE dispatch_warnings libdispatch::dispatch)
add_dependencies(test_dispatch_environment test_dispatch_environment_child)
