"""cumsum."""

from .. import SUMMED, call, case
from ..common import ON_LARGE, large, terms


@case("cumsum", accuracy=SUMMED, second=True)
def running(s):
    x, dtype = terms(s)
    return call(x, s.dim(x), dtype=dtype)


@case("cumsum", accuracy=SUMMED, **ON_LARGE)
def large_along(s):
    return call(*large(s))
