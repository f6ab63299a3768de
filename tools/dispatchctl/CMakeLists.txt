# It shares the library's small helpers for text, which the library does not export.
set(shared ${PROJECT_SOURCE_DIR}/src)
add_executable(dispatchctl explain.c info.c inspect.c json.c main.c run.c show.c slots.c
    ${shared}/base/suggest.c ${shared}/base/json_escape.c ${shared}/debug/glob.c)
target_compile_definitions(dispatchctl PRIVATE _GNU_SOURCE)
target_include_directories(dispatchctl PRIVATE ${shared})
target_link_libraries(dispatchctl PRIVATE libdispatch::dispatch dispatch_warnings ${CMAKE_DL_LIBS})
if(TARGET libdispatch::cuda)
    add_dependencies(dispatchctl libdispatch::cuda)
endif()

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
    OUTPUT_VARIABLE lib_from_bin)
set_target_properties(dispatchctl PROPERTIES INSTALL_RPATH $ORIGIN/${lib_from_bin})
install(TARGETS dispatchctl DESTINATION ${CMAKE_INSTALL_BINDIR})
