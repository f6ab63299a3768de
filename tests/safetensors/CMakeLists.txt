# Files of tensors. tests/interop compares them with the reference library's.

# What a build without Jansson has, whether or not this is one.
dispatch_add_test(safetensors_absent
    SOURCES absent.c ${PROJECT_SOURCE_DIR}/src/io/safetensors/absent.c)

if(NOT DISPATCH_HAS_JSON)
    add_test(NAME safetensors.cpu COMMAND ${CMAKE_COMMAND} -E echo "Skipped: there is no Jansson")
    set_tests_properties(safetensors.cpu PROPERTIES LABELS cpu SKIP_REGULAR_EXPRESSION Skipped)
    return()
endif()

dispatch_add_test(safetensors_load SOURCES load.c files.c)
target_compile_definitions(test_safetensors_load PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
dispatch_add_test(safetensors_damage SOURCES damage.c files.c)
dispatch_add_test(safetensors_shards SOURCES shards.c files.c)
dispatch_add_test(safetensors_save EVERY_DEVICE SOURCES save.c files.c)
dispatch_add_test(safetensors_paths SOURCES paths.c files.c)

dispatch_add_test(safetensors_faults STATIC SOURCES faults.c files.c)
target_include_directories(test_safetensors_faults SYSTEM PRIVATE ${DISPATCH_JSON_INCLUDE_DIR})
target_link_libraries(test_safetensors_faults PRIVATE ${DISPATCH_JSON_LIBRARY})
set(calls access calloc fsync linkat mmap pread renameat write)
list(TRANSFORM calls PREPEND LINKER:--wrap=)
target_link_options(test_safetensors_faults PRIVATE ${calls})
