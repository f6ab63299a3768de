# What a host relies on when it links the library and forgets it. ../out_of_memory.c has the rest.

dispatch_add_test(wrong_calls EVERY_DEVICE MANY_LAUNCHES SOURCES wrong_calls.c arguments.c)
foreach(name all_at_once long_runs memory_cap)
    dispatch_add_test(${name})
endforeach()
# OpenBLAS's threads map 128 MB each as they start, which may be after the cap has been worked out.
set_tests_properties(memory_cap.cpu PROPERTIES ENVIRONMENT OPENBLAS_NUM_THREADS=1)
