# Streams, memory, backward and graphs, on the test backend's asynchronous streams.
dispatch_add_tests(WITH STATIC NAMED shortage)
target_link_options(test_async_shortage PRIVATE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=posix_memalign)
dispatch_add_other_tests()
