# Streams, memory, backward and CUDA graphs, on the test backend's asynchronous streams.
dispatch_add_tests(WITH STATIC NAMED failed_allocations)
target_link_options(test_async_failed_allocations PRIVATE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=posix_memalign)
dispatch_add_other_tests()
