# The library's threads: how many there are, where they run, and in what state.

dispatch_add_test(pool_workers SOURCES workers.c)

# Each scene is a process of its own, since the count is worked out once.
add_executable(test_pool_count_child child.c)
target_compile_definitions(test_pool_count_child PRIVATE _GNU_SOURCE)
target_link_libraries(test_pool_count_child PRIVATE
    dispatch_warnings libdispatch::dispatch_static Threads::Threads)
target_link_options(test_pool_count_child PRIVATE LINKER:--wrap=fopen,--wrap=sched_getaffinity)
dispatch_add_test(pool_count SOURCES count.c ../safetensors/files.c)
add_dependencies(test_pool_count test_pool_count_child)
