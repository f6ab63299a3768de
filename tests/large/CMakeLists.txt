# Tensors with more elements than 32 bits can count, or than a narrow dtype can.
dispatch_add_tests(WITH EVERY_DEVICE NAMED sizes)
dispatch_add_other_tests(EVERY_DEVICE MANY_LAUNCHES)
