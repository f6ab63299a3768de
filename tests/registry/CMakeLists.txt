# Extending the library at run time.

function(add_test_plugin name source)
    add_library(${name} MODULE plugins/${source})
    target_link_libraries(${name} PRIVATE dispatch_warnings libdispatch::dispatch)
    target_compile_definitions(${name} PRIVATE ${ARGN})
    set_target_properties(${name} PROPERTIES
        PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_dependencies(test_plugins ${name})
endfunction()

dispatch_add_test(define)
dispatch_add_test(registered_kernels EVERY_DEVICE)
dispatch_add_test(plugins)
add_test_plugin(boxed_kernels boxed_kernels.c)
add_test_plugin(moody moody.c)
add_test_plugin(states_other_abi foreign.c STATES_VERSION)
add_test_plugin(uses_other_abi foreign.c USES_VERSION)
add_test_plugin(not_a_plugin foreign.c)
target_compile_definitions(test_define PRIVATE CASES="${PROJECT_SOURCE_DIR}/tests/codegen/schemas.txt")
target_compile_definitions(test_plugins PRIVATE
    PLUGINS="${CMAKE_CURRENT_BINARY_DIR}" OPS_FILE="${CMAKE_CURRENT_SOURCE_DIR}/environment.yaml")

dispatch_add_test(from_pytorch EVERY_DEVICE)
dispatch_add_ops(test_from_pytorch YAML from_pytorch.yaml NAMESPACE my)

if(DISPATCH_HAS_YAML)
    target_compile_definitions(test_from_pytorch PRIVATE
        OPS_FILE="${CMAKE_CURRENT_SOURCE_DIR}/from_pytorch.yaml")
    dispatch_add_test(load_ops EVERY_DEVICE)
    add_dependencies(test_load_ops boxed_kernels moody)
    target_compile_definitions(test_load_ops PRIVATE
        PLUGINS="${CMAKE_CURRENT_BINARY_DIR}" BUILT_IN_OPS="${PROJECT_SOURCE_DIR}/ops.yaml"
        RELEASED_OPS="${CMAKE_CURRENT_SOURCE_DIR}/ops-0.1.yaml")
else()
    add_test(NAME load_ops.cpu COMMAND ${CMAKE_COMMAND} -E echo "Skipped: there is no libyaml")
    set_tests_properties(load_ops.cpu PROPERTIES LABELS cpu SKIP_REGULAR_EXPRESSION Skipped)
endif()
