"""<libdispatch/optimizer.h> through ctypes, for the tests that compare it with torch.optim."""

import ctypes
from ctypes import c_bool, c_double, c_int, c_void_p

from libdispatch import _List

NUMBERS = ("momentum", "dampening", "lr", "weight_decay", "beta1", "beta2", "eps")


class Options(ctypes.Structure):
    _fields_ = (("algorithm", c_int), ("nesterov", c_bool), *((name, c_double) for name in NUMBERS))


def load_optimizers(library_path):
    library = ctypes.CDLL(library_path)
    for name, (result, *parameters) in {
        **{f"dp_{each}_options": (Options, c_double) for each in ("sgd", "adam", "adamw")},
        "dp_optimizer_create": (c_void_p, _List, c_void_p, Options),
        "dp_optimizer_step": (c_int, c_void_p),
        "dp_optimizer_zero_grad": (c_int, c_void_p),
        "dp_optimizer_destroy": (None, c_void_p),
        "dp_clip_grad_norm": (c_void_p, _List, c_double),
        "dp_program_parameters": (_List, c_void_p),
        "dp_program_parameter_names": (c_void_p, c_void_p),
    }.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, parameters
    return library
