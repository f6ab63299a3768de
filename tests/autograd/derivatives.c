/* Each derivative in ops.yaml against central differences. */
#include "support/tensors.h"

#include <string.h>

enum { MOST_INPUTS = 3, MOST_VALUES = 8 };

/* A call by name. The inputs to differentiate are its arguments that are float64 tensors. */
typedef struct call {
    const char *name;
    dp_value arguments[MOST_VALUES];
} call;

#define END DP_DEFAULT
#define CALL(name, ...)                                                                            \
    {                                                                                              \
        "aten::" name, {                                                                           \
            __VA_ARGS__, END                                                                       \
        }                                                                                          \
    }

/* Inputs of either sign, and ones that keep away from 0. */
#define ANY(...) dp_tensor_value(sample(DP_F64, DP_INTS(__VA_ARGS__), -2, 2))
#define POSITIVE(...) dp_tensor_value(sample(DP_F64, DP_INTS(__VA_ARGS__), 0.5, 2))
#define GIVEN(text) dp_tensor_value(T(text))

static bool is_input(const call *given, int index) {
    const dp_value value = given->arguments[index];
    const bool is_class_weight = index == 2 && strstr(given->name, "_loss");
    return value.tag == DP_TAG_TENSOR && dp_dtype_of(value.tensor) == DP_F64 && !is_class_weight;
}

static int count_of(const call *given) {
    int count = 0;
    while (given->arguments[count].tag != DP_TAG_DEFAULT) count++;
    return count;
}

/* A number that depends on each element of the result in its own way. */
static dp_tensor *evaluate(call copy) {
    const int count = count_of(&copy);
    if (strstr(dp_op_schema(dp_find(copy.name)), "(a!)"))
        copy.arguments[0].tensor = dp_clone(copy.arguments[0].tensor);
    dp_value result;
    assert_ok(dp_call(dp_find(copy.name), copy.arguments, count, &result, 1));
    dp_tensor *weights =
        dp_log(dp_add_scalar(counting(DP_F64, dp_sizes(result.tensor)), dp_int(2)));
    return dp_sum(dp_mul(result.tensor, weights));
}

static double evaluate_moved(call copy, int input, int64_t element, double step) {
    DP_SCOPE;
    dp_tensor **tensor = &copy.arguments[input].tensor;
    double *values = values_of(*tensor);
    values[element] += step;
    *tensor = from_values(values, DP_F64, dp_sizes(*tensor));
    return values_of(evaluate(copy))[0];
}

static double *differences(const call *given, int input) {
    const double step = 1e-5;
    const int64_t count = dp_numel(given->arguments[input].tensor);
    double *slopes = new_values(count);
    for (int64_t i = 0; i < count; i++)
        slopes[i] =
            (evaluate_moved(*given, input, i, step) - evaluate_moved(*given, input, i, -step)) /
            (2 * step);
    return slopes;
}

/* Tries every choice of the inputs that need gradients, since each saves other tensors. */
static void check_call(const call *given) {
    DP_SCOPE;
    int inputs[MOST_INPUTS], input_count = 0;
    const double *slopes[MOST_INPUTS];
    checking("%s", given->name);
    for (int i = 0; i < count_of(given); i++) {
        if (!is_input(given, i)) continue;
        assert_true(input_count < MOST_INPUTS);
        slopes[input_count] = differences(given, i);
        inputs[input_count++] = i;
    }
    assert_true(input_count > 0);
    for (int chosen = 1; chosen < 1 << input_count; chosen++)
        for (int how = 0; how < 2; how++) {
            checking("%s, inputs %d, %s", given->name, chosen, arrangement_name(arrangements[how]));
            call copy = *given;
            for (int i = 0; i < input_count; i++) {
                dp_tensor **tensor = &copy.arguments[inputs[i]].tensor;
                *tensor = arranged(*tensor, arrangements[how]);
                if (chosen >> i & 1) assert_ok(dp_require_grad(*tensor));
            }
            assert_ok(dp_backward(evaluate(copy)));
            for (int i = 0; i < input_count; i++) {
                if (!(chosen >> i & 1)) continue;
                const dp_tensor *input = copy.arguments[inputs[i]].tensor;
                check_shape(HERE, dp_grad(input), dp_sizes(input));
                assert_values(dp_grad(input), slopes[i], ((tolerance){1e-7, 1e-7}));
            }
        }
}

#define CHECK_CALLS(...)                                                                           \
    const call calls[] = {__VA_ARGS__};                                                            \
    FOR_EACH(each, calls) check_call(each)

TEST(arithmetic_with_broadcasting) {
    CHECK_CALLS(CALL("add.Tensor", ANY(2, 1), ANY(3), dp_float(1.5)),
                CALL("sub.Tensor", ANY(), ANY(2, 3), dp_float(1.5)),
                CALL("mul.Tensor", ANY(2, 1, 2), ANY(3, 1)),
                CALL("div.Tensor", ANY(2, 3), POSITIVE(1, 3)),
                CALL("add.Scalar", ANY(3), dp_int(2), dp_int(3)),
                CALL("sub.Scalar", ANY(3), dp_int(2), dp_int(3)),
                CALL("mul.Scalar", ANY(3), dp_float(0.3)), CALL("div.Scalar", ANY(3), dp_int(3)),
                CALL("where.self", GIVEN("bool [1, 0, 1]"), ANY(2, 3), ANY(2, 1)));
}

TEST(arithmetic_in_place) {
    CHECK_CALLS(CALL("add_.Tensor", ANY(2, 3), ANY(3), dp_float(1.5)),
                CALL("sub_.Tensor", ANY(2, 3), ANY(2, 1), dp_float(1.5)),
                CALL("mul_.Tensor", ANY(2, 3), ANY(3)), CALL("div_.Tensor", ANY(2, 3), POSITIVE(3)),
                CALL("add_.Scalar", ANY(3), dp_int(2)), CALL("sub_.Scalar", ANY(3), dp_int(2)),
                CALL("mul_.Scalar", ANY(3), dp_float(0.3)), CALL("div_.Scalar", ANY(3), dp_int(3)),
                CALL("gt_.Scalar", ANY(3), dp_int(0)));
}

TEST(functions_plain_and_in_place) {
    CHECK_CALLS(CALL("neg", ANY(2, 3)), CALL("neg_", ANY(2, 3)), CALL("reciprocal", POSITIVE(2, 3)),
                CALL("reciprocal_", POSITIVE(2, 3)), CALL("sqrt", POSITIVE(2, 3)),
                CALL("sqrt_", POSITIVE(2, 3)), CALL("exp", ANY(2, 3)), CALL("exp_", ANY(2, 3)),
                CALL("log", POSITIVE(2, 3)), CALL("log_", POSITIVE(2, 3)),
                CALL("log1p", POSITIVE(2, 3)), CALL("log1p_", POSITIVE(2, 3)),
                CALL("tanh", ANY(2, 3)), CALL("tanh_", ANY(2, 3)), CALL("sigmoid", ANY(2, 3)),
                CALL("sigmoid_", ANY(2, 3)), CALL("relu", GIVEN("f64 [-1, 2]")),
                CALL("relu_", GIVEN("f64 [-1, 2]")), CALL("softplus", ANY(2, 3)),
                CALL("softplus", GIVEN("f64 [-1, 0.2, 2]"), dp_int(2), dp_int(1)));
}

TEST(copies_and_fills) {
    CHECK_CALLS(CALL("clone", ANY(2, 3)), CALL("contiguous", ANY(2, 3)),
                CALL("_to_copy", ANY(2, 3)), CALL("copy_", ANY(2, 3), ANY(3)),
                CALL("fill_.Scalar", ANY(2), dp_int(1)), CALL("zero_", ANY(2)));
}

TEST(views) {
    CHECK_CALLS(CALL("alias", ANY(2, 3)), CALL("t", ANY(2, 3)),
                CALL("view", ANY(6), DP_INTS(3, -1)), CALL("reshape", ANY(2, 3), DP_INTS(3, 2)),
                CALL("transpose.int", ANY(2, 3, 2), dp_int(0), dp_int(-1)),
                CALL("expand", ANY(2, 1), DP_INTS(2, -1, 3)),
                CALL("unsqueeze", ANY(2, 3), dp_int(-2)),
                CALL("select.int", ANY(2, 3), dp_int(-1), dp_int(-2)),
                CALL("slice.Tensor", ANY(2, 5), dp_int(1), dp_int(1), DP_ABSENT, dp_int(2)),
                CALL("slice.Tensor", ANY(3), dp_int(0), dp_int(2), dp_int(1)),
                CALL("narrow", ANY(4, 2), dp_int(0), dp_int(-3), dp_int(2)));
}

TEST(reductions) {
    CHECK_CALLS(CALL("sum", ANY(2, 3)), CALL("mean", ANY(2, 3)),
                CALL("sum.dim_IntList", ANY(2, 3, 2), DP_INTS(-1, 0)),
                CALL("sum.dim_IntList", ANY(2, 3), dp_int(1), dp_bool(true)),
                CALL("sum.dim_IntList", ANY(2, 3), DP_INTS()),
                CALL("sum.dim_IntList", ANY(), DP_INTS(0)),
                CALL("mean.dim", ANY(2, 3, 2), DP_INTS(1)),
                CALL("mean.dim", ANY(2, 3), DP_ABSENT, dp_bool(true)));
}

TEST(products) {
    CHECK_CALLS(CALL("mm", ANY(2, 3), ANY(3, 4)), CALL("mm", ANY(2, 1), ANY(1, 3)),
                CALL("addmm", ANY(4), ANY(2, 3), ANY(3, 4), dp_float(0.5), dp_int(-2)),
                CALL("addmm_", ANY(2, 4), ANY(2, 3), ANY(3, 4), dp_float(0.5), dp_int(-2)),
                CALL("linear", ANY(2, 3), ANY(4, 3), ANY(4)),
                CALL("linear", ANY(2, 2, 3), ANY(4, 3), ANY(4)),
                CALL("linear", ANY(2, 2, 3), ANY(4, 3), ANY(2, 1, 4)),
                CALL("linear", ANY(3), ANY(3)));
}

TEST(losses) {
    const dp_value target = GIVEN("i64 [2, -100, 0, 2]"), weight = POSITIVE(3);
    for (int reduction = DP_REDUCTION_NONE; reduction <= DP_REDUCTION_SUM; reduction++) {
        const dp_value how = dp_int(reduction), ignored = dp_int(-100), smoothing = dp_float(0.2);
        CHECK_CALLS(CALL("log_softmax.int", ANY(2, 3, 2), dp_int(reduction - 1)),
                    CALL("nll_loss", ANY(4, 3), target, DP_ABSENT, how),
                    CALL("nll_loss", ANY(4, 3), target, weight, how),
                    CALL("nll_loss", ANY(3), GIVEN("i64 1"), weight, how),
                    CALL("cross_entropy_loss", ANY(4, 3), target, weight, how, ignored, smoothing),
                    CALL("cross_entropy_loss", ANY(2, 3, 2), POSITIVE(2, 3, 2), weight, how,
                         ignored, smoothing));
    }
}

TEST(kinks_and_extremes_have_pytorchs_gradients) {
    const struct {
        dp_tensor *(*function)(const dp_tensor *);
        const char *at, *gradient;
    } cases[] = {
        {dp_relu, "[nan, 0, 1, -1]", "[1, 0, 1, 0]"},
        {dp_sigmoid, "[-200, 200]", "[0, 0]"},
        {dp_tanh, "[-200, 200]", "[0, 0]"},
        {dp_softplus, "[-200, 200]", "[0, 1]"},
        {dp_sqrt, "[0]", "[inf]"},
        {dp_log, "[0]", "[inf]"},
    };
    FOR_EACH(each, cases) {
        dp_tensor *x = leaf(each->at);
        assert_ok(dp_backward(dp_sum(each->function(x))));
        assert_tensor(dp_grad(x), each->gradient);
    }
}

TEST(a_branch_that_is_not_taken_gets_zero_and_not_nan) {
    dp_tensor *a = leaf("[1, 1]"), *b = leaf("[1, 1]");
    assert_ok(dp_backward_ex(dp_where(T("bool [1, 0]"), a, b), T("[inf, nan]"), 0));
    assert_tensor(dp_grad(a), "[inf, 0]");
    assert_tensor(dp_grad(b), "[0, nan]");
}

TEST(a_quotients_gradient_does_not_square_the_divisor) {
    dp_tensor *divisor = leaf("[1e30, 1e-30]");
    assert_ok(dp_backward(dp_sum(dp_div(T("[1e30, 1e-30]"), divisor))));
    assert_close(dp_grad(divisor), "[-1e-30, -1e30]");
}
