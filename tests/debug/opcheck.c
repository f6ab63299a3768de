/* dp_opcheck and dp_gradcheck pass the built-in operators, and find each fault that is planted. */
#include "support/tensors.h"

#include <libdispatch/ops_override.h>

#define ARGUMENTS(...)                                                                             \
    (dp_value[]){__VA_ARGS__}, (int)(sizeof((dp_value[]){__VA_ARGS__}) / sizeof(dp_value))
#define opcheck(name, ...) dp_opcheck(dp_find(name), ARGUMENTS(__VA_ARGS__))
#define gradcheck(name, ...) dp_gradcheck(dp_find(name), ARGUMENTS(__VA_ARGS__))

#define fixed(...) dp_tensor_value(sample(DP_F32, DP_INTS(__VA_ARGS__), 0.5, 2))
#define variable(...) dp_tensor_value(dp_require_grad(fixed(__VA_ARGS__).tensor))

TEST(pointwise_operators_pass) {
    static const char *const unary[] = {"aten::neg",      "aten::reciprocal", "aten::sqrt",
                                        "aten::exp",      "aten::log",        "aten::log1p",
                                        "aten::tanh",     "aten::sigmoid",    "aten::relu",
                                        "aten::softplus", "aten::tanh_",      "aten::zero_"};
    static const char *const binary[] = {
        "aten::add.Tensor",  "aten::sub.Tensor", "aten::mul.Tensor", "aten::div.Tensor",
        "aten::mul_.Tensor", "aten::eq.Tensor",  "aten::copy_"};
    FOR_EACH(name, unary) assert_ok(opcheck(*name, variable(2, 3)));
    FOR_EACH(name, binary) assert_ok(opcheck(*name, variable(2, 3), variable(3)));
    assert_ok(opcheck("aten::where.self", dp_tensor_value(T("bool [1, 0, 1]")), variable(2, 3),
                      variable()));
    assert_ok(opcheck("aten::add.out", fixed(2, 3), fixed(3), DP_DEFAULT, fixed(0)));
    assert_ok(opcheck("aten::mul.Tensor", fixed(2, 3), dp_tensor_value(on_cpu("2"))));
    FOR_EACH(dtype, all_dtypes) {
        const dp_value x = dp_tensor_value(sample(*dtype, DP_INTS(4, 5), 0, 2));
        assert_ok(opcheck("aten::mul.Tensor", x, x));
    }
}

TEST(views_reductions_products_and_losses_pass) {
    const dp_value labels = dp_tensor_value(T("i64 [2, 0]"));
    assert_ok(opcheck("aten::view", variable(2, 3), DP_INTS(6)));
    assert_ok(opcheck("aten::reshape", variable(2, 3), DP_INTS(-1)));
    assert_ok(opcheck("aten::slice.Tensor", variable(2, 5), dp_int(1), dp_int(1), dp_int(4)));
    assert_ok(opcheck("aten::clone", variable(2, 3)));
    assert_ok(opcheck("aten::detach", variable(2, 3)));
    assert_ok(opcheck("aten::_to_copy", variable(2, 3), dp_dtype_value(DP_F16)));
    assert_ok(opcheck("aten::_log_softmax", dp_tensor_value(leaf("f16 [1, 2]")), dp_int(0),
                      dp_bool(true)));
    assert_ok(opcheck("aten::full", DP_INTS(2, 3), dp_float(1.5)));
    assert_ok(opcheck("aten::_local_scalar_dense", variable(1)));
    assert_ok(opcheck("aten::sum", variable(2, 3, 4)));
    assert_ok(opcheck("aten::mean.dim", variable(2, 3, 4), DP_INTS(0, 2)));
    assert_ok(opcheck("aten::argmax", variable(2, 3), dp_int(1)));
    assert_ok(opcheck("aten::mm", variable(2, 3), variable(3, 4)));
    assert_ok(opcheck("aten::addmm", variable(4), variable(2, 3), variable(3, 4), dp_float(0.5)));
    assert_ok(opcheck("aten::linear", variable(5, 2, 3), variable(4, 3), variable(4)));
    assert_ok(opcheck("aten::log_softmax.int", variable(2, 3, 4), dp_int(1)));
    assert_ok(opcheck("aten::nll_loss_forward", variable(2, 3), labels, fixed(3), dp_int(1),
                      dp_int(-100)));
    assert_ok(opcheck("aten::cross_entropy_loss", variable(2, 3), labels));
}

TEST(a_check_changes_neither_its_sample_nor_the_callers_state) {
    dp_tensor *x = leaf("[1, 2]");
    assert_null(dp_find("nothing"));
    DP_NO_GRAD;
    assert_ok(opcheck("aten::mul_.Scalar", dp_tensor_value(x), dp_int(3)));
    assert_error(DP_ERROR_NOT_FOUND, "nothing");
    assert_tensor(x, "[1, 2]");
    assert_false(dp_has_grad(x) || dp_grad_enabled());
}

TEST(a_sample_that_cannot_be_used_keeps_its_own_error) {
    assert_fails(opcheck("aten::mm", fixed(2, 3), fixed(2, 3)), DP_ERROR_SHAPE,
                 "dp_opcheck: aten::mm", "2x3");
    assert_fails(gradcheck("aten::mm", fixed(2, 3)), DP_ERROR_ARGUMENT, "mat2 is required");
    assert_fails(
        opcheck("aten::neg", dp_tensor_value(dp_to(ones(1), (dp_options){.device = dp_meta()}))),
        DP_ERROR_ARGUMENT, "no values");
    assert_fails(gradcheck("aten::nothing", fixed(1)), DP_ERROR_NOT_FOUND, "aten::nothing");
    assert_fails(gradcheck("aten::neg", dp_tensor_value(T("i32 [1]"))), DP_ERROR_ARGUMENT,
                 "nothing to check");
    assert_fails(gradcheck("aten::neg", fixed(5000)), DP_ERROR_ARGUMENT, "take smaller tensors");
}

/* Each of these stands in for aten::relu. */

static dp_tensor *has_another_slope(dp_context context, const dp_tensor *self) {
    return dp_mul_scalar(dp_beneath_relu(context, self), dp_float(1.03));
}

static dp_tensor *has_another_slope_and_no_float64(dp_context context, const dp_tensor *self) {
    return dp_check_dtype("self", dp_dtype_of(self), DP_DTYPE_BIT(DP_F32)) == DP_OK
               ? has_another_slope(context, self)
               : NULL;
}

static dp_tensor *has_no_float64(dp_context context, const dp_tensor *self) {
    return dp_check_dtype("self", dp_dtype_of(self), DP_DTYPE_BIT(DP_F32)) == DP_OK
               ? dp_beneath_relu(context, self)
               : NULL;
}

static dp_tensor *loses_history(dp_context context, const dp_tensor *self) {
    return dp_detach(dp_beneath_relu(context, self));
}

static dp_tensor *writes_its_input(dp_context context, const dp_tensor *self) {
    dp_tensor *result = dp_beneath_relu(context, self);
    return dp_zero_((dp_tensor *)self) ? result : NULL;
}

static dp_tensor *returns_its_input(DP_UNUSED dp_context context, const dp_tensor *self) {
    return dp_alias(self);
}

static dp_tensor *ignores_strides(dp_context context, const dp_tensor *self) {
    const dp_geometry row_major = dp_row_major(dp_sizes(self));
    return dp_beneath_relu(context, dp_new_view(self, &row_major, 0));
}

static dp_tensor *takes_zero_for_no_stride(dp_context context, const dp_tensor *self) {
    dp_tensor *result = dp_beneath_relu(context, self);
    return dp_stride(self, 0) ? result : dp_neg(result);
}

static dp_tensor *stays_on_the_cpu(DP_UNUSED dp_context context, const dp_tensor *self) {
    return dp_zeros(dp_sizes(self));
}

static dp_tensor *refuses_strides(dp_context context, const dp_tensor *self) {
    return dp_is_contiguous(self) ? dp_beneath_relu(context, self)
                                  : DP_FAIL_NULL(DP_ERROR_SHAPE, "too hard");
}

static dp_tensor *skips_a_row(DP_UNUSED dp_context context, const dp_tensor *self) {
    dp_tensor *result = dp_empty_like(self);
    const dp_scalar one = dp_int(1);
    return dp_relu_out(dp_slice(result, 0, one, DP_ABSENT), dp_slice(self, 0, one, DP_ABSENT))
               ? result
               : NULL;
}

static dp_tensor *launches_nothing(dp_context context, const dp_tensor *self) {
    return dp_numel(self) ? dp_beneath_relu(context, self)
                          : DP_FAIL_NULL(DP_ERROR_BACKEND, "empty grid");
}

static dp_tensor *gives_another_shape(dp_context context, const dp_tensor *self) {
    return dp_t(dp_beneath_relu(context, self));
}

typedef dp_status check(const dp_op *op, const dp_value *arguments, int count);

static dp_status check_with(check *run, dp_key key, dp_kernel_of_relu *kernel, dp_value argument) {
    dp_registration *planted = dp_override_relu(key, "planted", kernel, NULL);
    const dp_status status = run(dp_find("aten::relu"), &argument, 1);
    dp_unregister(planted);
    return status;
}

TEST(gradcheck_finds_a_wrong_derivative) {
    const dp_key key = (dp_key)device.type;
    assert_fails(check_with(dp_gradcheck, key, has_another_slope, fixed(2, 3)), DP_ERROR_CHECK,
                 "dp_gradcheck: aten::relu: the derivative of result[0, 0] by self[0, 0] is 1, but "
                 "differences give 1.03");
    assert_fails(check_with(dp_gradcheck, key, has_another_slope_and_no_float64, fixed(2)),
                 DP_ERROR_CHECK, "is 1, but");
    assert_ok(check_with(dp_gradcheck, key, has_no_float64, fixed(2)));
    assert_fails(check_with(dp_gradcheck, DP_KEY_AUTOGRAD, loses_history, fixed(2)), DP_ERROR_CHECK,
                 "is 0, but differences give 1");
    assert_fails(check_with(dp_opcheck, DP_KEY_AUTOGRAD, loses_history, variable(2)),
                 DP_ERROR_CHECK, "differences");
}

TEST(opcheck_finds_each_kind_of_fault) {
    static const struct {
        dp_kernel_of_relu *kernel;
        const char *words;
    } faults[] = {
        {writes_its_input, "the schema lacks a '!', after the call, self[0, 0] is 0.0"},
        {returns_its_input, "result shares memory with self"},
        {ignores_strides, "with transposed tensors"},
        {takes_zero_for_no_stride, "with expanded tensors"},
        {refuses_strides, "it fails: aten::relu: too hard"},
        {launches_nothing, "with size 2 cut to 0"},

    };
    FOR_EACH(fault, faults) {
        checking("%s", fault->words);
        assert_fails(check_with(dp_opcheck, (dp_key)device.type, fault->kernel, fixed(2, 3)),
                     DP_ERROR_CHECK, "dp_opcheck: aten::relu: ", fault->words);
    }
    assert_fails(check_with(dp_opcheck, DP_KEY_META, stays_on_the_cpu, fixed(2)), DP_ERROR_CHECK,
                 "on meta:0, result is on cpu");
    assert_fails(check_with(dp_opcheck, DP_KEY_META, gives_another_shape, fixed(2, 3)),
                 DP_ERROR_CHECK, "on meta:0, result is float32 of shape 3x2");
}

static dp_status give_second_argument(const dp_op *op, DP_UNUSED dp_context context,
                                      const dp_value *arguments, dp_value *results) {
    dp_tensor *given = op->result_count == 1 ? arguments[1].tensor : dp_clone(arguments[1].tensor);
    for (int i = 0; i < op->result_count; i++) results[i] = dp_tensor_value(dp_alias(given));
    return DP_OK;
}

static dp_status check_second_argument(const char *schema) {
    const dp_op *op = dp_define(schema);
    assert_ok(dp_register_boxed(op, DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD, "second",
                                give_second_argument, NULL));
    return dp_opcheck(op, ARGUMENTS(fixed(2), fixed(2)));
}

TEST(opcheck_holds_aliases_to_their_sets) {
    assert_ok(check_second_argument("alias::right(Tensor(a) x, Tensor(b) y) -> Tensor(b)"));
    assert_fails(check_second_argument("alias::wrong(Tensor(a) x, Tensor(b) y) -> Tensor(a)"),
                 DP_ERROR_CHECK, "result shares memory with y");
    assert_fails(check_second_argument("alias::twins(Tensor x, Tensor y) -> (Tensor, Tensor)"),
                 DP_ERROR_CHECK, "result1 shares memory with result0");
}

TEST(opcheck_finds_elements_that_are_not_set) {
    dp_release(ones(1));
    if (dp_memory_statistic(device, DP_BYTES_RESERVED) == bytes_in_use(device))
        skip_because("freed memory is not recycled");
    assert_fails(check_with(dp_opcheck, (dp_key)device.type, skips_a_row, fixed(2, 3)),
                 DP_ERROR_CHECK, "result[0, ");
}

TEST(opcheck_finds_devices_that_disagree) {
    if (device.type == DP_CPU) skip_because("it takes a second device");
    assert_fails(check_with(dp_opcheck, DP_KEY_CPU, has_another_slope, fixed(2, 3)), DP_ERROR_CHECK,
                 "on cpu, result[0, 0] is");
}

TEST(a_random_operator_is_compared_with_itself_and_draws_nothing) {
    dp_random_state before, after;
    assert_ok(dp_generator_get_state(dp_default_generator(device), &before));
    const dp_value arguments[] = {dp_tensor_value(leaf("[[1, 2, 3], [4, 5, 6]]")), dp_float(0.5),
                                  dp_bool(true)};
    assert_ok(dp_opcheck(dp_find("aten::dropout"), arguments, 3));
    assert_ok(dp_generator_get_state(dp_default_generator(device), &after));
    assert_memory_equal(&before, &after, sizeof before);
}

static void *draw_from_default_generator(void *drawn) {
    DP_SCOPE;
    double value;
    if (dp_item(dp_rand(DP_INTS()), &value) == DP_OK) *(double *)drawn = value;
    return NULL;
}

static dp_status let_another_thread_draw(const dp_op *op, dp_context context,
                                         const dp_value *arguments, dp_value *results) {
    double *drawn = context.kernel->user;
    if (*drawn < 0) run_on_thread(draw_from_default_generator, drawn, 0);
    return dp_call_beneath(op, context, arguments, results);
}

TEST(a_check_neither_changes_nor_repeats_what_another_thread_draws) {
    double first = -1, second = -1, during = -1, after = -1;
    dp_manual_seed(7);
    draw_from_default_generator(&first);
    draw_from_default_generator(&second);
    dp_manual_seed(7);
    WITH(dp_register_boxed(dp_find("aten::neg"), (dp_key)device.type, "drawing",
                           let_another_thread_draw, &during));
    assert_ok(opcheck("aten::neg", fixed(2)));
    draw_from_default_generator(&after);
    assert_true(during == first && after == second);
}
