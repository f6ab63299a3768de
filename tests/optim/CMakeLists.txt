# The optimisers. tests/python/test_optimizers.py compares their values with PyTorch's.
dispatch_add_tests(NAMED steps WITH EVERY_DEVICE EVERY_ISA)
if(DISPATCH_HAS_JSON)
    dispatch_add_test(optim_checkpoints EVERY_DEVICE SOURCES checkpoints.c ../safetensors/files.c)
endif()
