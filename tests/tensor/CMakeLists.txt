# Tensors, their handles and dtypes, and errors.
dispatch_add_tests(WITH EVERY_DEVICE EVERY_ISA NAMED dtypes)
dispatch_add_tests(WITH EVERY_DEVICE MANY_LAUNCHES NAMED threads)
dispatch_add_tests(NAMED ownership)
dispatch_add_tests(WITH STATIC NAMED out_of_memory)
dispatch_add_ops(test_tensor_out_of_memory YAML out_of_memory.yaml NAMESPACE my CPU_ONLY)
target_link_options(test_tensor_out_of_memory PRIVATE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=posix_memalign)
set_tests_properties(tensor_out_of_memory.cpu PROPERTIES COST 100) # the longest, so it starts first
dispatch_add_other_tests(EVERY_DEVICE)
