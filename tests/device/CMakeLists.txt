# Devices, streams, generators and the caching allocator. ../async has work that runs later.
dispatch_add_tests(NAMED allocator streams)
dispatch_add_other_tests(EVERY_DEVICE)
