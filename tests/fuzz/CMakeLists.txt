# libFuzzer's targets for the parsers. ctest gives each a short run; docs/testing.md has a long one.

if(NOT CMAKE_C_COMPILER_ID STREQUAL Clang OR NOT DISPATCH_SANITIZE MATCHES address)
    add_test(NAME fuzz COMMAND ${CMAKE_COMMAND} -E echo "Skipped: this needs the preset 'fuzz'")
    set_tests_properties(fuzz PROPERTIES LABELS cpu SKIP_REGULAR_EXPRESSION Skipped)
    return()
endif()

# Kernels are left without counters, which would slow every other test. The preset leaves them
# unoptimised too, since optimising them would take most of the build's time.
file(GLOB_RECURSE parsers ${PROJECT_SOURCE_DIR}/src/yaml/*.c ${PROJECT_SOURCE_DIR}/src/io/*.c
    ${PROJECT_SOURCE_DIR}/src/program/*.c)
foreach(name base/suggest base/text tensor/shape
        dispatch/schema/parameter dispatch/schema/schema dispatch/schema/tokens)
    list(APPEND parsers ${PROJECT_SOURCE_DIR}/src/${name}.c)
endforeach()
set_property(SOURCE ${parsers} TARGET_DIRECTORY dispatch_objects
    APPEND PROPERTY COMPILE_OPTIONS -O1 -fsanitize=fuzzer-no-link)

set(seeds ${CMAKE_CURRENT_BINARY_DIR}/seeds)
add_test(NAME fuzz.seeds COMMAND ${DISPATCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/seeds.py ${seeds})
set_tests_properties(fuzz.seeds PROPERTIES LABELS cpu FIXTURES_SETUP seeds)

add_custom_target(fuzzers)

# With no corpus to add to, a run depends on its seeds alone.
function(dispatch_add_fuzzer name runs bytes)
    add_executable(fuzz_${name} ${name}.c)
    add_dependencies(fuzzers fuzz_${name})
    target_compile_definitions(fuzz_${name} PRIVATE _GNU_SOURCE)
    target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(fuzz_${name} PRIVATE dispatch_warnings libdispatch::dispatch_static)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_test(NAME fuzz.${name} COMMAND sh -c
        "cd $0 && exec $1 -seed=1 -runs=${runs} -max_len=${bytes} -timeout=60 -seed_inputs=$(ls | paste -sd,)"
        ${seeds}/${name} $<TARGET_FILE:fuzz_${name}>)
    set_tests_properties(fuzz.${name} PROPERTIES LABELS cpu FIXTURES_REQUIRED seeds TIMEOUT 300)
endfunction()

dispatch_add_fuzzer(schema 50000 4096)
if(DISPATCH_HAS_YAML)
    dispatch_add_fuzzer(yaml 2000 4096)
endif()
if(DISPATCH_HAS_JSON)
    dispatch_add_fuzzer(safetensors 30000 4096)
endif()
if(DISPATCH_HAS_ZIP)
    dispatch_add_fuzzer(program 10000 8192)
endif()
