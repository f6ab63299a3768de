# What a host relies on when it links the library and forgets it.

dispatch_add_test(wrong_calls EVERY_DEVICE MANY_LAUNCHES SOURCES wrong_calls.c arguments.c)
foreach(name all_at_once long_runs memory_cap)
    dispatch_add_test(${name})
endforeach()
foreach(name stack thread_state)
    dispatch_add_test(${name} EVERY_DEVICE)
endforeach()
# OpenBLAS's threads map 128 MB each as they start, which may be after the cap has been worked out.
set_tests_properties(memory_cap.cpu PROPERTIES ENVIRONMENT OPENBLAS_NUM_THREADS=1)

# A locale with a decimal comma, which few machines have compiled.
dispatch_add_test(locale)
find_program(LOCALEDEF localedef)
find_file(GERMAN_LOCALE de_DE PATHS /usr/share/i18n/locales NO_CMAKE_FIND_ROOT_PATH)
if(LOCALEDEF AND GERMAN_LOCALE)
    add_custom_command(TARGET test_locale POST_BUILD
        COMMAND ${LOCALEDEF} -i ${GERMAN_LOCALE} -f ISO-8859-15 ${CMAKE_CURRENT_BINARY_DIR}/de_DE)
    set_tests_properties(locale.cpu PROPERTIES ENVIRONMENT LOCPATH=${CMAKE_CURRENT_BINARY_DIR})
endif()
