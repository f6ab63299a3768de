"""einsum, and the products that are special cases of it."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .. import COMPOSED, ERROR, FLOATS, HALVES, call, case, differs, plain, tested_through
from .matmul import factor, operands, side

CONTRACTION = {"accuracy": COMPOSED, "second": True}


@case("addmv", **CONTRACTION)
def vector_and_addend(s):
    m, k = side(s), s.size(empty=False)
    tensors = operands(s, s.broadcastable([m]), [m, k], [k])
    return call(*tensors, **s.some(beta=factor(s), alpha=factor(s) or 1))


@case("outer", second=True)
def two_vectors(s):
    shapes = [s.rarely(s.shape(), [side(s)], 0.05) for _ in range(2)]
    return call(s.tensor(shapes[0]), s.tensor(shapes[1], s.other_dtype()))


@case("linalg_cross", **CONTRACTION)
def crossed(s):
    batch = s.shape(0, 3, empty=s.dtype != torch.bool)
    dim = s.randint(0, len(batch))
    shapes = [[s.rarely(1, n) for n in batch] for _ in range(2)]
    shapes = [[*each[:dim], s.rarely(s.size(), 3, 0.04), *each[dim:]] for each in shapes]
    return call(*operands(s, *shapes), dim=s.choice((dim, dim - len(batch) - 1)))


@case("tensordot", samples=1.5, **CONTRACTION)
def paired(s):
    """PyTorch takes bools only for some strides, and only if no dimension is left."""
    depth = [s.size(empty=s.dtype != torch.bool) for _ in range(s.randint(0, 3))]
    shapes, dims = [], []
    for free in (s.randint(int(s.dtype == torch.bool), 2), s.randint(0, 2)):
        shape = [s.randint(2, 5) for _ in range(free + len(depth))]
        dims.append([d - len(shape) * s.flip() for d in s.sample(range(len(shape)), len(depth))])
        for dim, size in zip(dims[-1], depth, strict=True):
            shape[dim] = s.rarely(s.choice((1, 1, 6)), size, 0.1)
        shapes.append(shape)
    return call(*(s.tensor(each, finite=True) for each in shapes), *dims)


@case("bilinear", **CONTRACTION)
def forms(s):
    batch, (o, i, j) = s.shape(0, 2, empty=False), (s.size(empty=False) for _ in range(3))
    shapes = [[*batch, i], [*batch, j], [o, i, j], [o]][: s.randint(3, 4)]
    return call(*(s.tensor(s.rarely(s.shape(1, 3, False), x, 0.02), finite=True) for x in shapes))


def equation(s, count):
    """With diagonals, ellipses, broadcasting and spaces, and rarely a mistake. PyTorch checks no
    dtype of an empty product."""
    empty = s.dtype.is_floating_point
    sizes = {letter: s.size(empty) for letter in s.sample("abcxyzABZ", s.randint(1, 5))}
    batch = [s.size(empty) for _ in range(s.randint(0, 2))] if s.flip(0.4) else None
    terms, tensors = [], []
    for _ in range(count):
        letters = s.sample(list(sizes), s.randint(0, min(len(sizes), 3)))
        letters += s.rarely(letters[:1], [], 0.2)
        s.shuffle(letters)
        own = {letter: [s.rarely(s.choice((1, 1, 1, 6)), n, 0.08)] for letter, n in sizes.items()}
        if batch is not None and s.flip(0.8):
            letters.insert(s.randint(0, len(letters)), "...")
            own["..."] = s.broadcastable(batch)
        terms.append("".join(letters))
        tensors.append(s.tensor([n for each in letters for n in own[each]], finite=True))
    text = s.choice((",", ", ")).join(terms)
    if s.flip(0.7):
        used = [letter for letter in sizes if letter in text] + ["..."] * (batch is not None)
        text += s.choice(("->", " -> ")) + "".join(s.sample(used, s.randint(0, len(used))))
    at = s.randint(0, len(text))
    return s.rarely(text[:at] + s.choice(".,->1aq") + text[at:], text, 0.08), tensors


@case("einsum", samples=3, **CONTRACTION)
def one_or_two_operands(s):
    return call(*equation(s, s.choice((1, 2, 2))))


@case("einsum", samples=0.9, dtypes=(torch.int64, torch.float32, torch.float64), **CONTRACTION)
def many_operands(s):
    """The order is our own, so narrow integers may wrap, and autocast round, at other steps."""
    count = s.randint(3, 5)
    path = [at for left in range(count, 1, -1) for at in s.sample(range(left), 2)]
    path[s.randrange(len(path))] += s.flip(0.1)
    return call(*equation(s, count), **s.some(path=path))


@case("kron", samples=0.5, **CONTRACTION)
def kronecker(s):
    return call(
        s.tensor(s.shape(0, 5)),
        s.tensor([s.size() for _ in range(s.randint(0, 3))], s.other_dtype()),
    )


@case("cross", samples=0.5, **CONTRACTION)
def along_the_first_three(s):
    shape = s.shape(1, 3)
    dim = s.randrange(len(shape))
    shape[dim] = s.rarely(2, 3)
    return call(*operands(s, shape, shape), **s.some(dim=dim))


def ends_of_groups(s, count, rows):
    return torch.tensor(sorted(s.randint(0, rows) for _ in range(count)), dtype=torch.int32)


@case("_grouped_mm", dtypes=(*HALVES, torch.float32, torch.int32), **CONTRACTION)
def of_experts(s):
    """PyTorch wants rows of whole 16 bytes, and leaves the rows after the last group unwritten."""
    experts, rows, depth, width = s.randint(1, 5), s.randint(1, 12), 8 * s.randint(1, 2), 8
    ends = ends_of_groups(s, experts, rows)
    ends[-1] = rows
    x = s.tensor([rows, depth], layout="contiguous")
    weights = s.tensor([experts, width, depth], layout="contiguous").mT
    return call(x, s.choice((weights, weights.contiguous())), ends)


def by_each_expert(c):
    ends = c.offs.tolist()
    if len(ends) != len(c.weight) or ends != sorted(ends) or ends[-1] > len(c.input):
        raise RuntimeError("these are not the ends of groups")
    *groups, rest = c.input.tensor_split(ends)
    products = [rows @ matrix for rows, matrix in zip(groups, c.weight, strict=True)]
    return torch.cat([*products, rest.new_zeros(len(rest), c.weight.size(2))])


@case("_mm_by_groups", dtypes=FLOATS, reference=by_each_expert, **CONTRACTION)
def of_any_groups(s):
    experts, rows, depth = s.randint(1, 5), s.size(), s.size()
    ends = ends_of_groups(s, experts + s.flip(0.05), rows + s.flip(0.1))
    x, weights = s.tensor([rows, depth]), s.tensor([experts, depth, s.size()])
    return call(x, weights, s.rarely(ends.flip(0), ends, 0.1))


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        self.names.add(operator.overloadpacket.__name__)
        return operator(*arguments, **keywords or {})


def in_int64(c):
    return plain(c, tensors=[each.long() for each in c.tensors])


def is_of_integers_and_calls(c, name):
    if c.tensors[0].is_floating_point():
        return False
    with Recorder() as recorder:
        in_int64(c)
    return name in recorder.names


def multiplies_integer_matrices(c):
    if c.operator == "einsum":
        return is_of_integers_and_calls(c, "bmm")
    return not (c.input1 if c.operator == "bilinear" else c.self).is_floating_point()


def is_refused_after_a_sum(c):
    try:
        plain(c)
    except RuntimeError:
        return is_of_integers_and_calls(c, "sum")
    return False


BYTES = torch.ones(2, 2, dtype=torch.int8)

differs(
    "CUDA contracts no integer tensors, as in PyTorch",
    *("einsum", "tensordot", "bilinear", "addmv"),
    when=multiplies_integer_matrices,
    ours=ERROR,
    example=call("ij,jk", [BYTES, BYTES]),
    on="cuda",
)
differs(
    "once einsum has summed an operand to int64, it widens the other integers too",
    "einsum",
    when=is_refused_after_a_sum,
    ours=in_int64,
    example=call("ij,jk->k", [BYTES, BYTES]),
    on="cpu",
)
differs(
    "a fraction as alpha or beta of an integer addmv is an error",
    "addmv",
    when=lambda c: not c.self.is_floating_point() and (c.alpha % 1 or c.beta % 1),
    ours=ERROR,
    example=call(BYTES[0], BYTES, BYTES[0], beta=0.5),
)
differs(
    "addmv of a matrix without rows is empty, whatever the shape of self",
    "addmv",
    when=lambda c: c.mat.dim() == 2 and len(c.mat) == 0 and c.self.numel() == 1,
    ours=lambda c: plain(c, self=c.self.expand(0)),
    example=call(torch.ones(()), torch.ones(0, 2), torch.ones(2)),
)

tested_through("bilinear", "_bilinear_forms", "_sum_of_outer_products")

differs(
    "kron takes tensors of any strides",
    "kron",
    when=lambda c: not (c.self.is_contiguous() and c.other.is_contiguous()),
    ours=lambda c: plain(c, self=c.self.contiguous(), other=c.other.contiguous()),
    example=call(torch.ones(3, 5).t(), torch.ones(1, 3)),
)
