# Streams, memory, backward and graphs, on the test backend's asynchronous streams.
foreach(name backward caches devices graphs host_captures loans pinned stream_kinds threads)
    dispatch_add_test(async_${name} SOURCES ${name}.c)
endforeach()
dispatch_add_test(async_shortage STATIC SOURCES shortage.c)
target_link_options(test_async_shortage PRIVATE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=posix_memalign)
