# What a host relies on when it links the library and forgets it.

dispatch_add_test(wrong_calls EVERY_DEVICE MANY_LAUNCHES SOURCES wrong_calls.c arguments.c)
foreach(name all_at_once long_runs memory_cap)
    dispatch_add_test(${name})
endforeach()
foreach(name stack thread_state)
    dispatch_add_test(${name} EVERY_DEVICE)
endforeach()

add_executable(test_host host.c)
string(REPLACE "," " " sanitizers "${DISPATCH_SANITIZE}") # a comma would end $<BOOL>'s argument
target_compile_definitions(test_host PRIVATE _GNU_SOURCE
    "IS_SANITIZED=$<BOOL:${sanitizers}>" HAS_CBLAS=$<BOOL:${DISPATCH_CBLAS}>)
target_link_libraries(test_host PRIVATE dispatch_warnings libdispatch::dispatch Threads::Threads)
foreach(scene fork_during_a_call exit_during_a_call blocked_signal small_stack few_callers
        many_callers capped_memory one_thread libraries)
    add_test(NAME host_${scene}.cpu COMMAND test_host ${scene})
    set_tests_properties(host_${scene}.cpu PROPERTIES LABELS cpu SKIP_RETURN_CODE 77 TIMEOUT 90)
endforeach()

# A host that does not link the library, and opens it once it has a second thread.
add_executable(test_dlopen dlopen.c)
target_include_directories(test_dlopen PRIVATE
    $<TARGET_PROPERTY:libdispatch::dispatch,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(test_dlopen PRIVATE
    _GNU_SOURCE LIBRARY="$<TARGET_FILE:libdispatch::dispatch>")
target_link_libraries(test_dlopen PRIVATE dispatch_warnings Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(test_dlopen libdispatch::dispatch)
dispatch_add_run(dlopen.cpu test_dlopen cpu)

# A locale with a decimal comma, which few machines have compiled.
dispatch_add_test(locale)
find_program(LOCALEDEF localedef)
find_file(GERMAN_LOCALE de_DE PATHS /usr/share/i18n/locales NO_CMAKE_FIND_ROOT_PATH)
if(LOCALEDEF AND GERMAN_LOCALE)
    add_custom_command(TARGET test_locale POST_BUILD
        COMMAND ${LOCALEDEF} -i ${GERMAN_LOCALE} -f ISO-8859-15 ${CMAKE_CURRENT_BINARY_DIR}/de_DE)
    set_tests_properties(locale.cpu PROPERTIES ENVIRONMENT LOCPATH=${CMAKE_CURRENT_BINARY_DIR})
endif()
