# The operators, by family. ../conformance compares them with PyTorch's.
dispatch_add_tests(WITH EVERY_DEVICE EVERY_ISA NAMED copy extremes factory loss matmul
    matmul_batched matmul_kernels matmul_packed norm pointwise pointwise_corners pointwise_vector_math random reduce scan softmax
    sort sparse)
dispatch_add_tests(WITH EVERY_ISA NAMED rowwise)
dispatch_add_tests(WITH EVERY_ISA STATIC NAMED matmul_engine)
target_include_directories(test_ops_matmul_engine PRIVATE ${PROJECT_SOURCE_DIR}/src)
dispatch_add_other_tests(EVERY_DEVICE)
