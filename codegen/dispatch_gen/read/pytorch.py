"""What an entry from PyTorch's native_functions.yaml has, and libdispatch lacks.

dp_load_ops passes over the same fields and keys, in src/yaml/pytorch.c.
"""

import re

from ..diagnostics import InputError
from ..source import Span
from .document import Mapping
from .schema import Schema

# They shape PyTorch's C++ and Python interfaces, or its own generator's kernels.
_IGNORED_FIELDS = (
    *("variants", "tags", "python_module", "manual_cpp_binding", "cpp_no_default_args"),
    *("structured", "structured_inherits", "precomputed", "device_guard", "category_override"),
    *("use_const_ref_for_mutable_tensors", "manual_kernel_registration"),
)
# They stand for kernels, so an entry would lose those if they were ignored.
_KERNEL_FIELDS = ("structured_delegate", "ufunc_inner_loop")
FIELDS = (*_IGNORED_FIELDS, *_KERNEL_FIELDS)

KEY_SYNONYMS = {"CompositeExplicitAutogradNonFunctional": "CompositeExplicitAutograd"}
BACKEND_KEY = re.compile(
    "(|Sparse|SparseCsr|Quantized|NestedTensor|Mkldnn|Autograd)"
    "(CPU|CUDA|Meta|HIP|XLA|MPS|IPU|XPU|HPU|VE|Lazy|MTIA|MAIA|PrivateUse[123])"
    "|Vulkan|Metal|ZeroTensor|CompositeImplicitAutogradNestedTensor"
)


def check_kernels(entry: Mapping, schema: Schema | None, has_keys: bool) -> None:
    """That the entry does not count on kernels that only PyTorch would give it. `has_keys` says
    whether its `dispatch` has any key that exists here."""
    if pair := entry.pairs.get("structured_delegate"):
        out = pair[1].value if isinstance(pair[1], Span) else "its out variant"
        raise InputError(pair[0], f"an entry cannot delegate to {out}; {_undelegate(schema, out)}")
    if pair := entry.pairs.get("ufunc_inner_loop"):
        message = (
            "'ufunc_inner_loop' names loops in PyTorch's C++; remove this entry, and give the "
            "functional entry 'pointwise: <expression>' and this name under 'autogen'"
        )
        raise InputError(pair[0], message)
    field, lines = entry.pairs.get("dispatch", (None, None))
    has_body = any(name in entry.pairs for name in ("impl", "composite", "pointwise", "rowwise"))
    if field and isinstance(lines, Mapping) and lines.pairs and not (has_keys or has_body):
        message = (
            "libdispatch has none of these keys; add a line such as 'CPU: my_kernel', or write "
            "'dispatch: {}' to register the kernels at run time"
        )
        raise InputError(field, message)


def _undelegate(schema: Schema | None, out: str) -> str:
    if schema and schema.is_in_place:
        return f"remove this entry, and add '{schema.full_name}' to the functional one's 'autogen'"
    meta = f"{schema.name.strip('_') if schema else 'my'}_meta"
    return (
        f"in place of this line write 'meta: {meta}' and 'autogen: {out}', move the kernels of "
        f"{out} under this entry's 'dispatch', and remove that entry; or write "
        "'pointwise: <expression>', which needs no kernels"
    )
