find_package(ZLIB)

function(add_example name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE libdispatch::dispatch dispatch_warnings)
    # The backend is opened at run time, so nothing else makes the build system build it first.
    if(TARGET libdispatch::cuda)
        add_dependencies(${name} libdispatch::cuda)
    endif()
endfunction()

add_example(first first.c)
add_example(flops flops.c)
add_example(linear linear.c)

if(ZLIB_FOUND)
    add_example(mlp mlp/mlp.c mlp/dataset.c mlp/progress.c mlp/settings.c)
    target_compile_definitions(mlp PRIVATE _GNU_SOURCE)
    target_link_libraries(mlp PRIVATE ZLIB::ZLIB m)
else()
    message(STATUS "The mlp example is left out: it needs zlib (Debian: zlib1g-dev)")
endif()
