"""What is refused in a file's structure, its fields and its schemas. «These» mark the place."""

import pytest

from generator import assert_error

UNARY = "- func: f(Tensor self) -> Tensor\n  "

STRUCTURE = [
    ("«f»unc: f() -> ()", "the file must be a list of entries"),
    ("- «f() -> ()»", "expected an entry, which starts with 'func:'"),
    ("- «d»oc: text", "the entry has no 'func'"),
    ("- «fun»: f() -> ()", "unknown field 'fun'; did you mean 'func'?"),
    ("- func: «[»f]", "expected text here"),
    (UNARY + "doc: a«:» b", "mapping values are not allowed"),
    (UNARY + "doc: «`»a`", "found character"),
    (UNARY + "doc: «*»missing", "no anchor &missing has ended before this alias"),
    (UNARY + "doc: a\n  «doc»: b", "'doc' is given twice"),
    (UNARY + "«[»doc]: a", "a key must be plain text"),
    (UNARY + "<<: «text»", "'<<' can merge only mappings"),
    (UNARY + "«namespace»: my", "'namespace' stands alone"),
    ("- namespace: a\n- namespace: «b»", "the namespace is given twice"),
    ("- namespace: «aten»", "the namespace 'aten' is the built-in operators'"),
    ("- namespace: «int»", "the namespace 'int' is not a C identifier"),
    ("- func: «dp»::f() -> ()", "the namespace 'dp' is the built-in operators'"),
    ("- func: a::f() -> ()\n- func: «b::g»() -> ()", "the file's namespace is a"),
]

SCHEMAS = [
    ("- func: f(Tensor self «Tensor» other) -> ()", "expected ',' or ')', but found 'Tensor'"),
    ("- func: f(Tensor self)«»", "expected '->', but the schema ends"),
    ("- func: f(int x, «int x») -> ()", "a second argument is named 'x'"),
    ("- func: f(«Storage s») -> ()", "an argument cannot be of type Storage"),
    ("- func: f(«int[][] x») -> ()", "an argument cannot be of type int[][]"),
    ("- func: f() -> «str»", "a result cannot be of type str"),
    ("- func: f(Tensor self) -> «Tensor(a!)»", "no argument is of type Tensor(a!)"),
    ("- func: «f_»(Tensor self) -> Tensor", "a name that ends in '_' works in place"),
    ("- func: f(int x=«1.5») -> ()", "x is of type int, so cannot default to 1.5"),
    ("- func: f(int x=«True») -> ()", "x is of type int, so cannot default to True"),
    ("- func: f(int[] x=«1») -> ()", "x is of type int[], so cannot default to 1"),
    ("- func: f(int[] x=«[1, 0.5]») -> ()", "x is of type int[], so cannot default to [1,0.5]"),
    ("- func: f(str x=«1») -> ()", "x is of type str, so cannot default to 1"),
    ("- func: f(Tensor x=«None») -> ()", "x is of type Tensor, so cannot default to None; declare"),
    ("- func: f(bool x=«true») -> ()", "unknown bool constant 'true'; did you mean 'True'?"),
    ("- func: f(ScalarType x=«flaot32») -> ()", "unknown ScalarType constant 'flaot32'; did you"),
]

FIELDS = [
    (UNARY + "«varaints»: method", "unknown field 'varaints'; did you mean 'variants'?"),
    (UNARY + "internal: «yes»", "unknown value 'yes'; expected true or false"),
    (UNARY + "device_check: «NoChek»", "unknown value 'NoChek'; did you mean 'NoCheck'?"),
    (UNARY + "c_name: «my-name»", "expected a C identifier, but found 'my-name'"),
    (UNARY + "c_keep: «self»", "unknown argument with a default 'self'"),
    (UNARY + "«dtypes»: floating", "'dtypes' applies only to a 'pointwise' or"),
    (UNARY + "«meta»: f_meta", "'meta' needs a backend's kernel, under 'dispatch'"),
    (UNARY + "«derivative»: {self: grad}", "a composite is differentiated through the operators"),
    (UNARY + "derivative: «None»", "expected 'none', or lines such as 'self: grad * 2'"),
    (UNARY + "autocast: «flaot32»", "unknown policy 'flaot32'; did you mean 'float32'?"),
    (UNARY + "autocast: {«Meta»: lower}", "unknown device 'Meta'; expected CPU or CUDA"),
    (UNARY + "pointwise: -self\n  autocast: «inner»", "this policy is for a composite that is"),
    (UNARY + "autocast: «float32_result»", "this policy needs a Tensor as first argument, and a"),
    (UNARY + "«autocast»: lower\n  dispatch: {Autocast: k}", "'autocast' makes the Autocast"),
    ("- func: f(Tensor(a!) x) -> ()\n  autocast: «lower»", "the operator would write to a"),
    (UNARY + "autogen: «g_»", "unknown variant 'g_'; expected f_ or f.out"),
    (UNARY + "autogen: f_, «f_»", "'f_' is given twice"),
    ("- func: f(int n) -> Tensor\n  autogen: «f_»", "an in-place variant needs one result, and a"),
    ("- func: f(Tensor x) -> int\n  autogen: «f.out»", "autogen needs an operator that gives new"),
    ("- func: f() -> int\n  «meta»: m\n  dispatch: {CPU: k}", "'meta' needs an operator that"),
]

KEYS = [
    (UNARY + "dispatch: «f_cpu»", "expected lines such as 'CPU: my_kernel'"),
    (UNARY + "dispatch:\n    CPU, «Mta»: k", "unknown dispatch key 'Mta'; did you mean 'Meta'?"),
    (UNARY + "dispatch:\n    CPU, «MSP»: k", "unknown dispatch key 'MSP'"),
    (UNARY + "dispatch:\n    CPU: a\n    «CPU»: b", "'CPU' is given twice"),
    (UNARY + "dispatch:\n    CPU: a\n    CUDA, «CPU»: b", "CPU has a kernel already"),
    (UNARY + "dispatch:\n    CPU: «native::k»", "expected a C identifier"),
    (
        UNARY + "dispatch: {CompositeExplicitAutograd: a, «CompositeImplicitAutograd»: b}",
        "it would never run, since CompositeExplicitAutograd comes first",
    ),
    (
        UNARY + "dispatch: {Autograd: a}\n  «derivative»: none",
        "'derivative' makes the Autograd kernel, which 'dispatch' names too",
    ),
]

C_NAMES = [
    (
        "- func: f.out() -> ()\n- func: «f_out»() -> ()",
        "the C name 'my_f_out' is used twice; rename one, or set c_name",
    ),
    ("- func: f(int x=1) -> ()\n- func: «f_ex»() -> ()", "the C name 'my_f_ex' is used twice"),
    ("- func: f() -> ()\n- func: g() -> ()\n  c_name: «f»", "the C name 'my_f' is used twice"),
    ("- func: f() -> ()\n- func: «override_f»() -> ()", "the C name 'my_override_f' is used twice"),
    (UNARY + "dispatch: {CPU: «my_f»}", "the C name 'my_f' is used twice"),
    (
        UNARY + "dispatch: {CPU: k}\n- func: g(int x) -> ()\n  dispatch: {CPU: «k»}",
        "the C name 'k' is used with two signatures",
    ),
    (UNARY + "dispatch: {CPU: «exp»}", "C has taken the name 'exp'; choose another"),
    (UNARY + "dispatch: {CPU: «dp_k»}", "C has taken the name 'dp_k'"),
    ("- func: «round»(Tensor x) -> Tensor", "its kernel would be named 'round', which C has taken"),
    ("- func: «register»() -> ()\n  dispatch: {CPU: k}", "my_register registers the operators"),
]


@pytest.mark.parametrize(("marked", "message"), STRUCTURE + SCHEMAS + FIELDS + KEYS + C_NAMES)
def test_it_is_refused(marked, message):
    assert_error(marked, message)


def test_the_file_and_the_build_must_agree_on_the_namespace():
    assert_error("- namespace: «a»", "the build gives the namespace b", "--namespace", "b")
