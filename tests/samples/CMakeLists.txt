# The table of samples in ../support/samples: that it leaves no operator out, and how it is read.
dispatch_add_tests(WITH EVERY_DEVICE MANY_LAUNCHES NAMED coverage)
dispatch_add_other_tests()
target_compile_definitions(test_samples_coverage PRIVATE BUILT_IN_OPS="${PROJECT_SOURCE_DIR}/ops.yaml")
