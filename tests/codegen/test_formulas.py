"""Derivative formulas are checked against the schemas, and become nested calls."""

import re

import pytest

from generator import assert_error, generate

ENTRY = """\
- func: pair(Tensor x) -> (Tensor, Tensor)
- func: f(Tensor self, Tensor other, Tensor? bias, int dim, float rate, Scalar alpha, bool? flag,
          int? count, str mode, int[] sizes, float[] reals) -> Tensor
  dispatch: {CPU: f_cpu}
  derivative:
    self: """

TRANSLATIONS = [
    ("-grad * other", "dp_mul(dp_neg(grad), other)"),
    ("alpha * grad", "dp_scaled(grad, alpha)"),
    ("grad / dim", "dp_div_scalar(grad, dp_int(dim))"),
    ("1 - grad", "dp_add_scalar(dp_neg(grad), dp_int(1))"),
    ("grad * (1 / dim)", "dp_scaled(grad, dp_float(((double)1 / (double)dim)))"),
    ("grad * (0 < self)", "dp_mul(grad, dp_gt_scalar(self, dp_int(0)))"),
    ("add(grad, other, alpha=rate)", "dp_add_ex(grad, other, dp_float(rate))"),
    ("sum(grad, dim, True)", "dp_sum_dim_ex(grad, DP_INTS(dim), true, DP_ANY_DTYPE)"),
    ("reshape(grad, [dim, -1])", "dp_reshape(grad, DP_INTS(dim, -1))"),
    ("reshape(grad, self.sizes)", "dp_reshape(grad, self_sizes)"),
    ("grad.mm(other.t().conj())", "dp_mm(grad, dp_t(other))"),
    ("grad.reshape_symint(self.sym_sizes())", "dp_reshape(grad, self_sizes)"),
    (
        "grad.view(self.size(0), -1)",
        "dp_view(grad, DP_INTS(dp_size_at(&frame, self_sizes, 0), -1))",
    ),
    ("at::sum(grad, {0}, true)", "dp_sum_dim_ex(grad, DP_INTS(0), true, DP_ANY_DTYPE)"),
    ("grad.to(self.scalar_type())", "dp_to_dtype(grad, self_dtype)"),
    ("maybe_multiply(grad, alpha.conj())", "dp_scaled(grad, alpha)"),
    (
        "pair(grad)[1] + grad.max(0).values",
        "dp_add(my_pair(grad).result1, dp_max_dim(grad, 0).values)",
    ),
    ("linear(grad, result, bias)", "dp_linear(grad, result, bias)"),
    ("linear(grad, other, None)", "dp_linear(grad, other, DP_NONE)"),
    ("grad if mode == 'a' else other", '((strcmp(mode, "a") == 0) ? grad : other)'),
    ("grad if bias is None else bias", "(dp_is_absent(dp_tensor_value(bias)) ? grad : bias)"),
    (
        "grad if flag is None else grad / (flag * 2)",
        "(dp_is_absent(flag) ? grad : dp_div_scalar(grad, dp_int(((flag.integer != 0) * 2))))",
    ),
]

ILL_TYPED = [
    ("«rate * 2»", "the gradient of self must be a Tensor, but this is float"),
    ("«bias»", "the gradient of self must be a Tensor, but this is Tensor?"),
    ("«grad if dim > 0 else None»", "the gradient of self must be a Tensor, but this is Tensor?"),
    ("«grad if dim > 0 else 0»", "one alternative is Tensor and the other is int"),
    ("«grad if dim else other»", "expected bool here, but found int"),
    ("«grda» * 2", "unknown name 'grda'; did you mean 'grad'?"),
    ("«reshap»(grad, sizes)", "unknown operator 'reshap'; did you mean 'reshape'?"),
    ("reshape(grad, self.«size»)", "unknown attribute 'size'; did you mean 'sizes'?"),
    ("reshape(grad, dim.«sizes»)", "dim is int, which has no attributes"),
    ("reshape(grad, «bias».sizes)", "bias may be None; test it with 'is None' first"),
    ("reshape(grad, «[rate, grad]»)", "a list holds numbers or tensors, but this has float and"),
    ("grad * («count + 1»)", "expected float here, but found int?; test it with 'is None' first"),
    ("grad if «dim is None» else other", "this is int, which is never None"),
    ("grad * «reals»", "a formula cannot use a value of type float[]"),
    ("«math.exp(grad)»", "'math.' is for plain numbers; on a tensor, call exp"),
    ("«torch».neg(grad)", "unknown name 'torch'"),
    ("grad.«tt»()", "unknown operator 'tt'; did you mean 't'?"),
    ("grad * «bias».size(0)", "bias may be None; test it with 'is None' first"),
    ("«pair(grad)»", "the gradient of self must be a Tensor, but this is (Tensor, Tensor)"),
    ("cat(«[grad for _ in sizes]»)", "only a composite can have a comprehension"),
    ("add(grad, grad, alpha=1, «alpha»=2)", "alpha is given twice"),
    ("add(self=grad, «other»)", "an argument without a name follows a named one"),
    ("«_expand_reduced»(grad)", "unknown operator '_expand_reduced'"),
]

MM = "this does not fit mm(Tensor self, Tensor mat2) -> Tensor: "
MISFITS = [
    ("«mm(grad)»", MM + "mat2 is missing"),
    ("«mm(grad, grad, grad)»", MM + "it takes 2 by position, not 3"),
    ("«mm(grad, dim)»", MM + "mat2 is given int"),
    ("«mm(grad, bias)»", MM + "mat2 is given Tensor?, which may be None"),
    ("«mm(grad, bias)» if bias is None else grad", MM + "mat2 is given Tensor?"),
    ("«mm(grad, mat3=grad)»", MM + "mat3 is not an argument"),
    ("«mm(grad, self=grad)»", MM + "self is given twice"),
    ("grad * «_nnz(grad)»", "this does not fit _nnz(Tensor self) -> int: a formula can call only"),
    ("«reshape(grad, [rate])»", "this does not fit reshape(Tensor(a) self, int[] shape) -> Tensor"),
    ("«zero_(grad)»", "this does not fit zero_(Tensor(a!) self) -> Tensor(a!): a formula cannot"),
]

# A schema, its derivative, and the message.
UNFIT_ENTRIES = [
    ("f(Tensor self) -> Tensor", "derivative: {«slef»: grad}", "unknown tensor argument 'slef'"),
    ("f(Tensor x, int n) -> Tensor", "derivative: {«n»: grad}", "n is int; only a single tensor"),
    ("f(Tensor x) -> (Tensor a, Tensor b)", "derivative: {«b»: grad}", "b is a result, so it can"),
    ("f(«Tensor grad») -> Tensor", "derivative: {grad: grad}", "'grad' has its own meaning"),
    ("f(Tensor x) -> Tensor", "«derivative»: {x: none}", "nothing has a gradient"),
    ("f(Tensor x) -> int", "«derivative»: {x: x}", "nothing has a gradient"),
    ("f(Tensor x) -> Tensor[]", "«derivative»: {x: grad}", "formulas cannot follow lists"),
    ("f(Tensor x, Tensor(a!) y) -> Tensor", "«derivative»: {x: grad}", "a written buffer has no"),
    ("f(Tensor x) -> Tensor", "derivative: {x: grad, 'y, «x»': x}", "'x' has a formula already"),
]


@pytest.mark.parametrize(("formula", "code"), TRANSLATIONS)
def test_a_formula_becomes_calls(formula, code):
    source = " ".join(generate(ENTRY + formula)["ops/my_f.c"].split())
    assert re.search(r"input_grads\[0\] = (.*?);", source)[1] == code


@pytest.mark.parametrize(("marked", "message"), ILL_TYPED + MISFITS)
def test_a_formula_is_refused(marked, message):
    assert_error(ENTRY + marked, message)


@pytest.mark.parametrize(("schema", "derivative", "message"), UNFIT_ENTRIES)
def test_a_derivative_must_fit_its_schema(schema, derivative, message):
    assert_error(f"- func: {schema}\n  dispatch: {{CPU: k}}\n  {derivative}", message)


def test_an_operator_whose_kernels_come_at_run_time_may_have_formulas():
    entry = "- func: f(Tensor x) -> Tensor\n  dispatch: {}\n  derivative: {x: -grad}"
    assert "input_grads[0] = dp_neg(grad);" in generate(entry)["ops/my_f.c"]


def test_an_attribute_is_saved_without_its_tensor():
    source = generate(ENTRY + "expand(grad, other.sizes)")["ops/my_f.c"]
    assert re.findall(r"dp_node_save\(node, \d, (.*)\);", source) == ["dp_peek_sizes(other)"]
