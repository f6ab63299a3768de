"""Matrix products."""

import torch

from .. import COMPOSED, ERROR, EXACT, FLOATS, SUMMED, call, case, differs, plain, tested_through

PRODUCT = {"accuracy": SUMMED, "second": True}
PRODUCTS = ("mm", "bmm", "addmm", "baddbmm", "mv", "dot", "matmul", "linear")


def side(s):
    """Sizes on both sides of where the CPU changes kernel, and of a vector's length."""
    return s.rarely(s.choice((16, 17, 33, 67)), s.size(), 0.25)


def operands(s, *shapes):
    """Rarely an operand has another shape or dtype. PyTorch often checks no dtype of an empty
    product."""
    shapes = [s.rarely(s.shape(empty=False), each, 0.02) for each in shapes]
    is_empty = any(0 in each for each in shapes)
    if s.dtype == torch.bool:
        shapes = [[max(n, 1) for n in each] for each in shapes]
    odd = 0 if is_empty else 0.02
    return [s.tensor(each, s.rarely(s.any_dtype(), s.dtype, odd)) for each in shapes]


def matrices(s):
    """The shapes of two operands and their product."""
    batch = [s.size()] if "b" in s.operator else []
    m, k, n = side(s), side(s), side(s)
    return [*batch, m, k], [*batch, k, n], [*batch, m, n]


def factor(s):
    if s.dtype.is_floating_point:
        return s.choice((0, 1, -1, 2, 0.5, -1.25))
    return s.rarely(0.5, s.randint(0, 3), 0.05)


@case("mm", "bmm", **PRODUCT)
def product(s):
    return call(*operands(s, *matrices(s)[:2]))


@case("addmm", "baddbmm", accuracy=COMPOSED, second=True)
def product_and_addend(s):
    left, right, result = matrices(s)
    tensors = operands(s, s.broadcastable(result), left, right)
    return call(*tensors, **s.some(beta=factor(s), alpha=factor(s)))


@case("mv", "dot", "vdot", **PRODUCT)
def with_a_vector(s):
    k = side(s)
    return call(*operands(s, [side(s), k] if s.operator == "mv" else [k], [k]))


@case("matmul", samples=2, **PRODUCT)
def any_ranks(s):
    batch, k = [s.size() for _ in range(s.randint(0, 3))], side(s)
    left = s.rarely([k], [*s.broadcastable(batch), s.size(), k], 0.2)
    right = s.rarely([k], [*s.broadcastable(batch), k, side(s)], 0.2)
    return call(*operands(s, left, right))


@case("linear", accuracy=COMPOSED, second=True, samples=2)
def with_bias(s):
    leading, k, n = [s.size() for _ in range(s.randint(0, 3))], side(s), side(s)
    if s.flip(0.3):
        return call(*operands(s, [*leading, k], s.rarely([k], [n, k])))
    x, weight = operands(s, [*leading, k], [n, k])
    bias = s.choice(([n], [n], [n], [], [1], [1, n], [*leading, n]))
    return call(x, weight, s.tensor(bias, layout="contiguous"))


@case("mm", "bmm", accuracy=SUMMED, dtypes=FLOATS, samples=0.2, gradients=False)
def large(s):
    """Larger than a tile of the CPU's gemv, and than a block of its gemm."""
    batch = [2] if s.operator == "bmm" else []
    m, k, n = s.sample((s.choice((1, 3, 9)), s.choice((5, 70)), s.choice((1030, 4200))), 3)
    return call(s.tensor([*batch, m, k], finite=True), s.tensor([*batch, k, n], finite=True))


def in_panels(c):
    if c.weight.dim() != 2 or not c.weight.is_floating_point():
        raise RuntimeError("the weight is not a floating matrix")
    width = 8 if c.weight.dtype == torch.float64 else 16
    rows, depth = c.weight.shape
    padded = torch.nn.functional.pad(c.weight, (0, 0, 0, -rows % width))
    return padded.reshape(len(padded) // width, width, depth).transpose(1, 2).contiguous()


@case("pack_weight", accuracy=EXACT, reference=in_panels)
def weight(s):
    return call(*operands(s, [side(s), side(s)]))


ACTIVATIONS = {
    "relu": torch.relu,
    "gelu": torch.nn.functional.gelu,
    "gelu_tanh": lambda x: torch.nn.functional.gelu(x, approximate="tanh"),
    "silu": torch.nn.functional.silu,
}


def unpacked_linear(c):
    if not c.input.is_floating_point():
        raise RuntimeError("the input is not floating")
    unpacked = c.packed.transpose(1, 2).flatten(0, 1)[: c.out_features]
    y = torch.nn.functional.linear(c.input, unpacked, c.bias)
    if c.activation == "none":
        return y
    # At an infinity our activations give their limits, where PyTorch's give NaN.
    return torch.where(y.isinf(), y.relu(), ACTIVATIONS[c.activation](y.masked_fill(y.isinf(), 0)))


@case("packed_linear", accuracy=COMPOSED, second=True, reference=unpacked_linear)
def with_packed_weight(s):
    leading, k, n = [s.size() for _ in range(s.randint(0, 2))], side(s), side(s)
    width = 8 if s.dtype == torch.float64 else 16
    x, packed = s.tensor([*leading, k]), s.tensor([-(-n // width), k, width])
    activation = s.choice(["none", *ACTIVATIONS])
    return call(x, packed, n, **s.some(bias=s.tensor([n]), activation=activation))


def without_the_product(c):
    """The result without the product's term, but with PyTorch's gradients."""
    names = ("mat1", "mat2") if c.operator == "addmm" else ("batch1", "batch2")
    result = plain(c)
    with torch.no_grad():
        result.copy_(plain(c, **{name: torch.zeros_like(getattr(c, name)) for name in names}))
    return result


def is_of_integers(c):
    first = c.input if c.operator == "linear" else c.self
    return not first.is_floating_point()


INTEGERS = torch.ones(2, 2, dtype=torch.int64)
NANS = torch.full((1, 2, 2), torch.nan)

differs(
    "a product whose factor is 0 is not read, in any dtype",
    "baddbmm",
    "addmm",
    when=lambda c: c.alpha == 0 and c.self.is_floating_point(),
    ours=without_the_product,
    example=call(torch.ones_like(NANS), NANS, NANS, alpha=0),
)
differs(
    "a fraction as alpha or beta of an integer product is an error",
    "addmm",
    "baddbmm",
    when=lambda c: is_of_integers(c) and (c.alpha % 1 or c.beta % 1),
    ours=ERROR,
    example=call(INTEGERS, INTEGERS, INTEGERS, beta=0.5),
)
differs(
    "CUDA multiplies no integer matrices, as in PyTorch",
    *PRODUCTS,
    when=is_of_integers,
    ours=ERROR,
    example=call(INTEGERS, INTEGERS),
    on="cuda",
)
differs(
    "the bias of linear may have any shape that broadcasts; in PyTorch that depends on strides",
    "linear",
    when=lambda c: c.bias is not None and c.bias.dim() > 2,
    ours=lambda c: plain(c, bias=None).add_(c.bias),
    example=call(torch.ones(1, 1, 2), torch.ones(3, 2), torch.ones(1, 1, 3)),
)
differs(
    "`out` takes the result that the plain variant gives, whatever its strides",
    "matmul",
    "linear",
    when=lambda c: "out" in c.given,
    ours=plain,
    variant="matmul.out",
    example=call(torch.ones(3, 3, 4), torch.ones(4, 2), out=torch.ones(3, 3, 2).transpose(0, 1)),
)

tested_through("mm", "_mm_laid_out")
