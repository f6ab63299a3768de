"""Pointwise and rowwise entries give PyTorch's dtypes, shapes, values and gradients."""

import ctypes
from pathlib import Path

import pytest

import libdispatch

torch = pytest.importorskip("torch")

from fused_features import FEATURES, extremes, totals  # noqa: E402
from fused_harness import FLOATS, LAYOUTS, Call, Case, Operands, as_list, to_torch  # noqa: E402
from fused_models import MODELS  # noqa: E402

FOLDER = Path(__file__).resolve().parents[1] / "fused"
CASES = MODELS + FEATURES
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
WIDTHS = [70, 72]  # CUDA has other kernels for rows that are aligned
NAN, INF = torch.nan, torch.inf


def label(value):
    if isinstance(value, tuple):
        return "x".join(map(str, value)) or "0-dim"
    return str(value).removeprefix("torch.")


def each(name, values):
    return pytest.mark.parametrize(name, values, ids=label)


def named(*names):
    return [next(case for case in CASES if str(case) == name) for name in names]


def is_weighted(case):
    arguments = case.arguments(Operands((2, 3), torch.float32, weight_shape=(1, 1, 1)))
    return any(isinstance(each, torch.Tensor) and each.dim() == 3 for each in arguments)


# Between them, these have each kind of reduction, result and gradient.
LARGE = named("add_rms_norm", "softcap_log_softmax", "quantize_rows", "rope", "bias_gelu_dropout")


@pytest.fixture
def prepare(lib, device, load_fused):
    def prepare(case, shape, dtype, layouts=("contiguous",), **weights):
        load_fused(FOLDER / f"{case.name.partition('::')[0]}.yaml")
        arguments = case.arguments(Operands(shape, dtype, **weights))
        return Call(lib, device, case, arguments, layouts)

    return prepare


@pytest.fixture
def run(lib, device, load_fused):
    """Calls an entry with PyTorch's tensors, and gives a list of them."""

    def run(name, *arguments):
        load_fused(FOLDER / f"{name.partition('::')[0]}.yaml")
        moved = [a.to(device) if isinstance(a, torch.Tensor) else a for a in arguments]
        return [to_torch(lib, result) for result in as_list(lib.call(name, *moved))]

    return run


@pytest.fixture
def features(load_fused):
    load_fused(FOLDER / "features.yaml")


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


@each("width", WIDTHS)
@each("dtype", FLOATS)
@each("case", CASES)
def test_each_dtype(prepare, case, dtype, width):
    prepare(case, (3, 5, width), dtype).check()


@each("width", WIDTHS)
@each("case", CASES)
def test_each_choice_of_gradients(prepare, case, width):
    call = prepare(case, (3, 5, width), torch.float32)
    call.check(call.every_choice())


@each("dtype", FLOATS[:2])
@each("case", [case for case in CASES if case.order > 1])
def test_second_gradients(prepare, case, dtype):
    prepare(case, (2, 3, 10), dtype).check_second_gradients()


@each("width", WIDTHS)
@each("case", [*filter(is_weighted, CASES), *named("adamw_")])
def test_bfloat16_with_float32_weights(prepare, case, width):
    prepare(case, (3, 5, width), torch.bfloat16, weight_dtype=torch.float32).check()


@each("size", [1, 2, 3, 7, 64, 100, 1000])
@each("case", CASES)
def test_short_rows(prepare, case, size):
    prepare(case, (5, size), torch.float32).check()


@each("size", [4096, 5001, 8192, 20000, 50257])
@each("dtype", FLOATS[:3])
@each("case", LARGE + named("focal_loss", "normalize", "extremes", "rolls"))
def test_long_rows(prepare, case, dtype, size):
    prepare(case, (3, size), dtype).check()


@each("shape", [(1, 2**20 + 3), (2, 2**20 + 64), (1031, 1024), (150001, 7)])
@each("case", LARGE)
def test_over_a_million_elements(prepare, case, shape):
    prepare(case, shape, torch.float32).check()


@each("dtype", FLOATS[2:])
def test_the_gradient_of_a_16_bit_weight_is_rounded_once_over_many_rows(prepare, dtype):
    prepare(*named("add_rms_norm"), (5003, 40), dtype).check()


@each("shape", [(), (9,), (1, 1), (2, 3, 1, 4, 6), (0, 6), (2, 0, 6), (3, 0)])
@each("case", CASES)
def test_unusual_shapes(prepare, run, case, shape):
    if len(shape) < case.min_dims:
        pytest.skip(f"it needs {case.min_dims} dimensions")
    if shape[-1:] == (0,) and case.refuses_empty_rows:
        with pytest.raises(libdispatch.Error, match=f"{case.name}: .*empty"):
            run(case.name, *case.arguments(Operands(shape, torch.float64)))
    else:
        prepare(case, shape, torch.float64).check()


@each("layout", [*list(LAYOUTS)[1:], "mixed"])
@each("case", CASES)
def test_strides(prepare, case, layout):
    mixed = ["step_2", "transposed", "contiguous", "expanded", "sliced"]
    prepare(case, (3, 4, 38), torch.float32, mixed if layout == "mixed" else [layout]).check()


@each("layout", ["transposed", "sliced", "step_2"])
@each("case", LARGE)
def test_strides_in_long_rows(prepare, case, layout):
    prepare(case, (3, 20000), torch.bfloat16, [layout]).check()


@each("weight_shape", [(3, 1, 38), (4, 38), (3, 4, 38), (3, 4, 1), (4, 1), (3, 1, 1), (1,), ()])
@each("case", list(filter(is_weighted, CASES)))
def test_broadcast_weights(prepare, case, weight_shape):
    prepare(case, (3, 4, 38), torch.float64, weight_shape=weight_shape).check()


@each("weight_shape", [(300,), (7, 1, 300), (90, 1), ()])
@each("case", named("add_rms_norm", "swiglu"))
def test_broadcast_weights_over_many_rows(prepare, case, weight_shape):
    prepare(case, (7, 90, 300), torch.float32, weight_shape=weight_shape).check()


@each("shape", [(3001, 100), (67, 5001), (2, 300007)])
@each("weight", ["row", "column", "number"])
@each("case", named("add_rms_norm", "bias_gelu_dropout"))
def test_no_bit_depends_on_the_run_or_the_threads(prepare, library_path, case, weight, shape):
    weight_shape = {"row": shape[1:], "column": (shape[0], 1), "number": ()}[weight]
    call = prepare(case, shape, torch.float32, weight_shape=weight_shape)
    c = ctypes.CDLL(str(library_path))
    before, first = c.dp_num_threads(), call.ours(call.floats, 1)
    try:
        for count in (before, 1, 2, 3, 8):
            assert c.dp_set_num_threads(count) == 0
            for name, value in call.ours(call.floats, 1).items():
                same = torch.equal(value.view(torch.int32), first[name].view(torch.int32))
                assert same, f"{name}, with {count} threads"
    finally:
        c.dp_set_num_threads(before)


@each("dtype", [torch.bool, *INTEGERS])
@each("size", [7, 5001])
def test_reductions_of_integers(lib, device, features, dtype, size):
    x = Operands((3, size), None).integers(-100, 100, dtype)
    dtypes = torch.int64, torch.float32, torch.int64
    meaning = lambda x: (totals(x.double())[0].long(), *totals(x.double())[1:])  # noqa: E731
    Call(lib, device, Case("features::totals", meaning, None, lambda _: dtypes), [x]).check()
    Call(lib, device, Case("features::extremes", extremes, None), [x]).check()


def test_integers_are_reduced_exactly(run):
    x = torch.tensor([[2**62, 1, -(2**62), 2**62 + 1]])
    assert run("features::totals", x)[0].tolist() == [[2**62 + 2]]
    assert run("features::first_maximum", x)[0].tolist() == [[3]]


@each("dtype", INTEGERS)
def test_integer_arithmetic_is_in_int64(run, dtype):
    o = Operands((3, 70), None)
    x, y = o.integers(-128, 128, dtype), o.integers(1, 9, dtype, (70,))
    bits, quotient, ratio = run("features::scramble", x, y)
    x, y = x.long(), y.long()
    assert_same(bits, (((x << 3) ^ (x >> 2) | 1) & ~y).to(dtype))
    assert_same(quotient, (x // y + x % y).to(dtype))
    torch.testing.assert_close(ratio, x / y, rtol=torch.finfo().eps, atol=0)


def test_integers_give_the_dtype_of_their_expression(run):
    x = torch.tensor([[1, 2], [3, 4]], dtype=torch.int8)
    assert_same(run("features::affine", x, x.short())[0], (x * x).short())
    assert_same(run("features::scaled_total", x, x)[0], torch.tensor([[3, 6], [21, 28]]))
    assert_same(run("features::ramp", x)[0], torch.tensor([[0.5, 2], [3.5, 6]]))
    assert_same(run("models::alibi", x, 0.5)[0], torch.tensor([[1, -INF], [2.5, 4]]))


def test_bit_operations_refuse_floats(run):
    with pytest.raises(libdispatch.Error, match=r"features::unpack: .*packed.*float32"):
        run("features::unpack", torch.ones(2), torch.ones(2))


def test_a_cast_rounds_and_sets_the_dtype(run):
    x = Operands((3, 70), torch.float32).normal()
    low, lost, whole, wide = run("features::casts", x)
    assert_same([low, lost, whole], [x.bfloat16(), x - x.bfloat16(), (x * 4).int()])
    torch.testing.assert_close(wide, x.double() / 3, rtol=torch.finfo(wide.dtype).eps, atol=0)


def test_gradients_pass_through_casts_to_floats(lib, device, features):
    x = lib.from_dlpack(torch.tensor([0.3, 1.7], device=device)).require_grad()
    low, _, whole, wide = lib.call("features::casts", x)
    assert not whole.requires_grad
    weights = [torch.tensor([6, -3], dtype=d, device=device) for d in (FLOATS[2], FLOATS[0])]
    (gradient,) = lib.gradients([low, wide], [x], weights)
    torch.testing.assert_close(to_torch(lib, gradient), torch.tensor([8.0, -4.0]))


def test_scalars_alone_are_computed_in_float64(run):
    assert_same(run("features::small_step", torch.ones(3), 2.0**-40)[0], torch.ones(3) / 2**40)


def test_quantizing_a_row_of_zeros_gives_zeros(run):
    q, scale = run("models::quantize_rows", torch.zeros(1, 5))
    assert_same([q, scale], [torch.zeros(1, 5, dtype=torch.int8), torch.tensor([[1e-30]])])


def test_derivative_none_gives_constants(lib, device, load_fused):
    load_fused(FOLDER / "models.yaml")
    x = lib.from_dlpack(torch.ones(2, 3, device=device)).require_grad()
    assert [y.requires_grad for y in lib.call("models::quantize_rows", x)] == [False, False]


@each("size", [3, 100, 5001, 50257])
@each("dtype", FLOATS)
def test_extremes_keep_nan_and_infinities(run, dtype, size):
    x = Operands((6, size), dtype).normal()
    x[0, 0] = x[1, size // 2] = x[2, -1] = NAN
    x[3], x[4] = -INF, INF
    assert_same(run("features::extremes", x), list(extremes(x)))


@each("size", [7, 100, 50257])
def test_ties_share_the_gradient(lib, device, features, size):
    x = Operands((4, size), None).integers(-1, 2, torch.float32)
    Call(lib, device, *named("extremes"), [x]).check()


def test_a_long_sum_does_not_drift(run):
    x = torch.full((1, 2**22), 0.1)
    total, average, _ = run("features::totals", x)
    rtol = 22 * torch.finfo().eps  # a rounding for each level of a tree of additions
    torch.testing.assert_close([total, average], [x[:, :1] * 2**22, x[:, :1]], rtol=rtol, atol=0)


@each("create_graph", [False, True])
def test_a_result_that_backward_does_not_reach_adds_no_nan(lib, device, features, create_graph):
    x = lib.from_dlpack(torch.tensor([[-1.0, 0, 2]], device=device)).require_grad()
    root, square = lib.call("features::root_and_square", x)
    assert to_torch(lib, root).isnan().all()
    (gradient,) = lib.gradients([lib.call("aten::sum", square)], [x], create_graph=create_graph)
    assert_same(to_torch(lib, gradient), torch.tensor([[-2.0, 0, 4]]))


def test_a_nan_reaches_the_gradient_of_its_whole_row(lib, device, features):
    x = lib.from_dlpack(torch.tensor([[1, NAN, 2], [1, 3, 2]], device=device)).require_grad()
    high, _ = lib.call("features::extremes", x)
    (gradient,) = lib.gradients([lib.call("aten::sum", high)], [x])
    assert_same(to_torch(lib, gradient), torch.tensor([[NAN] * 3, [0, 1, 0]]))


def test_an_element_that_is_masked_out_adds_no_nan(lib, device, features):
    x = lib.from_dlpack(torch.tensor([1, NAN, 3, INF], device=device)).require_grad()
    mean = lib.call("features::masked_mean", x, torch.tensor([1, 0, 1, 0], device=device).bool())
    assert_same(to_torch(lib, mean), torch.tensor([2.0]))
    assert_same(to_torch(lib, *lib.gradients([mean], [x])), torch.tensor([0.5, 0, 0.5, 0]))


@each("dtype", FLOATS)
def test_the_sign_of_a_float_is_a_float(run, dtype):
    direction, _ = run("features::signs", torch.tensor([[1, 2, 3]], dtype=dtype))
    assert_same(direction, torch.tensor([[-1, 0, 1]], dtype=dtype))


@each("width", WIDTHS)
def test_no_element_exceeds_the_maximum_however_large(run, width):
    x = torch.rand(50, width, generator=torch.Generator().manual_seed(0)) * 1e30
    assert_same(run("features::signs", x)[1], torch.zeros(50, 1))
