"""Every operator against PyTorch. docs/testing.md says how to run it.

A file in cases/ holds the cases of one family of ops.yaml, and common.py has the helpers that
several families use. The sparse family is in test_sparse.py. A case draws one call's arguments:

    @case("sum.dim_IntList", "mean.dim", accuracy=SUMMED, second=True)
    def over_dims(s):
        x = s.tensor()
        return call(x, s.dims(x), keepdim=s.flip(), dtype=s.rarely(s.any_dtype()))

`s` is a Sampler (sampler.py). The case is drawn several times for each of the ten dtypes, which is
`s.dtype`; `s.operator` is the name. Arguments are PyTorch's own: CPU tensors, torch.float32, and so
on. Draw bad ones too, now and then: the call must then fail on both sides. `case` in table.py lists
the options.

For each sample, the harness (comparison.py) compares errors, dtypes, shapes, values, what results
alias, and gradients; checks that nothing else was written; and does the same for the operator's in-
place and out variants. The reference is always PyTorch on the CPU, whichever device is under test.

Where we differ on purpose, say what we do instead. `c` has the call's arguments by name, with
defaults filled in, and `c.operator` and `c.on` (the device under test):

    differs(
        "a fraction as beta of an integer product is an error",
        "addmm",
        when=lambda c: not c.self.is_floating_point() and c.beta % 1,
        ours=ERROR,  # or a function of c, such as `lambda c: plain(c, beta=1)`
        example=call(ones, ones, ones, beta=0.5),
    )

An operator that only other operators call needs no case:

    tested_through("softmax.int", "_softmax_backward_data")
"""

import pytest

pytest.importorskip("torch", reason="PyTorch is not installed; scripts/test --all sets it up")

from .calls import call, plain
from .compare import COMPOSED, EXACT, ROUNDED, SUMMED
from .sampler import DTYPES, FLOATS, HALVES, INTEGERS, LAYOUTS, constant
from .table import ERROR, case, differs, tested_through

__all__ = [
    "COMPOSED",
    "DTYPES",
    "ERROR",
    "EXACT",
    "FLOATS",
    "HALVES",
    "INTEGERS",
    "LAYOUTS",
    "ROUNDED",
    "SUMMED",
    "call",
    "case",
    "constant",
    "differs",
    "plain",
    "tested_through",
]
