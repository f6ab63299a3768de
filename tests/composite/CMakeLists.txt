# Composites that are YAML alone. tests/python/test_composites.py holds aten.yaml to PyTorch.

dispatch_add_test(composite_bodies EVERY_DEVICE SOURCES bodies.c LIBRARIES test_differences)
dispatch_add_ops(test_composite_bodies YAML bodies.yaml NAMESPACE my)
