"""The generator: from a YAML list of operators to C and CUDA.

read    the file, its schemas and its expressions, as syntax that knows where it was written
model   what an operator is, once it has been understood
check   from syntax to the model, or else to diagnostics
emit    from the model to files
"""
