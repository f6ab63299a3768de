# Programs through the C API, on files that assembled.py writes. The Python tests here export
# real ones.

# What a build without zlib has, whether or not this is one.
dispatch_add_test(programs_absent SOURCES absent.c ${PROJECT_SOURCE_DIR}/src/program/absent.c)

if(NOT DISPATCH_HAS_ZIP)
    add_test(NAME programs.cpu COMMAND ${CMAKE_COMMAND} -E echo "Skipped: there is no zlib")
    set_tests_properties(programs.cpu PROPERTIES LABELS cpu SKIP_REGULAR_EXPRESSION Skipped)
    return()
endif()

add_custom_command(OUTPUT model.pt2 DEPENDS assembled.py
    COMMAND ${DISPATCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/assembled.py ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(assembled_programs DEPENDS model.pt2)

dispatch_add_tests(NAMED run WITH EVERY_DEVICE)
dispatch_add_tests(NAMED expressions failures WITH STATIC)
foreach(test test_programs_run test_programs_failures)
    add_dependencies(${test} assembled_programs)
    target_compile_definitions(${test} PRIVATE PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}/")
endforeach()
target_include_directories(test_programs_expressions PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_options(test_programs_failures PRIVATE LINKER:--wrap=calloc)
