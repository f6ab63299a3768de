# Pointwise and rowwise entries, as C sees them. The cases share one program, so that calls.yaml is
# compiled once. tests/python/test_fused.py holds models.yaml and features.yaml to PyTorch.

dispatch_add_test(fused EVERY_DEVICE EVERY_ISA SOURCES calls.c draws.c writes.c)
dispatch_add_ops(test_fused YAML calls.yaml NAMESPACE my)
