# Recording, and backward.
dispatch_add_tests(WITH EVERY_DEVICE MANY_LAUNCHES NAMED deep_graphs)
dispatch_add_other_tests(EVERY_DEVICE)
