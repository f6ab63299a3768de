"""The reductions that are norms of vectors and of matrices."""

import math

import torch

from .. import ERROR, SUMMED, call, case, differs, tested_through
from ..common import ON_A_GRID, ON_LARGE, large, on_a_grid

ORDERS = (2, 2, 2.0, 1, 0, math.inf, -math.inf, 3, 1.5, 0.5, -1, -2.5)
MATRIX_ORDERS = (1, -1, math.inf, -math.inf)


def options(s):
    return s.some(keepdim=s.flip(), dtype=s.rarely(s.any_dtype(), s.rarely(torch.float64)))


def two_dims(s, x):
    return s.rarely(s.dims(x), [*s.sample(range(max(x.dim(), 2)), 2)])


@case("linalg_vector_norm", accuracy=SUMMED, samples=3)
def over_dims(s):
    x = s.tensor()
    return call(x, s.choice(ORDERS), s.rarely(None, s.dims(x)), **options(s))


@case("linalg_vector_norm", accuracy=SUMMED, **ON_A_GRID)
def second_derivatives(s):
    x = on_a_grid(s, s.shape())
    return call(x, s.choice(ORDERS), s.dims(x), s.flip())


@case("linalg_vector_norm", accuracy=SUMMED, **ON_LARGE)
def large_along(s):
    x, dim = large(s)
    return call(x, s.choice((2, 2, 1, 3)), [dim])


@case("norm.ScalarOpt_dim", accuracy=SUMMED)
def of_any_order(s):
    x = s.tensor()
    return call(x, s.rarely(None, s.choice(ORDERS)), s.dims(x), **s.some(keepdim=s.flip()))


@case("linalg_matrix_norm", accuracy=SUMMED, second=True)
def of_matrices(s):
    x = s.tensor(s.rarely(s.shape(), s.shape(2)))
    order = s.rarely(s.choice((2, -2, 0, 3)), s.choice(MATRIX_ORDERS))
    return call(x, order, **s.some(dim=two_dims(s, x)), **options(s))


@case("linalg_matrix_norm.str_ord", "linalg_norm.ord_str", accuracy=SUMMED, second=True)
def frobenius(s):
    x = s.tensor(s.rarely(s.shape(), s.shape(2, 3)))
    order = s.rarely(s.choice(("nuc", "max")), "fro")
    return call(x, order, **s.some(dim=two_dims(s, x)), **options(s))


@case("linalg_norm", accuracy=SUMMED, samples=2)
def of_either(s):
    x = s.tensor(s.shape(0, 3))
    order = s.choice((None, s.choice(ORDERS), s.choice(MATRIX_ORDERS)))
    return call(x, order, s.choice((None, [s.dim(x)], two_dims(s, x))), **options(s))


def needs_singular_values(c):
    count = c.self.dim() if c.dim is None else len(c.dim)
    return count == 2 and c.ord in (2, -2, "nuc")


differs(
    "matrix norms that need singular values are refused",
    "linalg_norm",
    "linalg_norm.ord_str",
    "linalg_matrix_norm",
    "linalg_matrix_norm.str_ord",
    when=needs_singular_values,
    ours=ERROR,
    example=call(torch.eye(2), 2),
)

tested_through("linalg_vector_norm", "_vector_norm_backward")
