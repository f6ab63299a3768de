/* The test backend's kernels. Each is enqueued, and works in doubles, one element at a time. */
#include <libdispatch/ops_override.h> /* before the tests' `device`, which its parameters hide */

#include "ops/random/distributions.h"
#include "ops_kernels.h"
#include "support/host/driver.h"

typedef enum formula { COPY, FILL, ADD, MULTIPLY, ACCUMULATE } formula;

/* Where there is no second input, `number` stands for it. */
typedef struct loop {
    dp_iter iter;
    formula formula;
    double number;
} loop;

static double evaluate(const loop *each, const double *x) {
    const double other = each->iter.operand_count > 2 ? x[2] * each->number : each->number;
    switch (each->formula) {
    case COPY: return x[1];
    case FILL: return each->number;
    case ADD: return x[1] + other;
    case MULTIPLY: return x[1] * other;
    default: return x[0] + x[1];
    }
}

static char *element_of(const dp_iter *iter, const dp_operand *operand, int64_t index) {
    char *element = operand->data;
    for (int dim = 0; dim < iter->ndim; index /= iter->sizes[dim++])
        element += index % iter->sizes[dim] * operand->strides[dim];
    return element;
}

static void run_loop(const void *arguments) {
    const loop *each = arguments;
    const dp_operand *operands = each->iter.operands;
    for (int64_t i = 0; i < each->iter.numel; i++) {
        double x[3] = {0};
        for (int k = each->formula != ACCUMULATE; k < each->iter.operand_count; k++)
            dp_convert(&x[k], DP_F64, element_of(&each->iter, &operands[k], i), operands[k].dtype);
        const double result = evaluate(each, x);
        dp_convert(element_of(&each->iter, operands, i), operands->dtype, &result, DP_F64);
    }
}

static dp_status launch_loop(const dp_iter *iter, formula what, double number) {
    const loop each = {*iter, what, number};
    return host_launch(dp_native_stream(iter->device),
                       (task){.run = run_loop, .arguments = &each, .bytes = sizeof each});
}

/* `out` is NULL for a new result, and `other` for a number. */
static dp_tensor *map(dp_tensor *out, formula what, const dp_tensor *self, const dp_tensor *other,
                      dp_scalar number) {
    const dp_tensor *inputs[] = {self, other};
    const dp_impl *model = self->impl;
    const int count = 1 + (other != NULL);
    dp_geometry geometry;
    if (dp_broadcast(&geometry, inputs, WORDS("self", "other"), count) != DP_OK) return NULL;
    if (!out) out = dp_new_strided(&geometry, model->dtype, model->device);
    if (!out) return NULL;
    dp_iter iter;
    dp_iter_init(&iter, out, inputs, count);
    return launch_loop(&iter, what, dp_as_double(number)) == DP_OK ? out : NULL;
}

static dp_tensor *add(DP_UNUSED dp_context context, const dp_tensor *self, const dp_tensor *other,
                      dp_scalar alpha) {
    return map(NULL, ADD, self, other, alpha);
}

static dp_tensor *add_in_place(DP_UNUSED dp_context context, dp_tensor *self,
                               const dp_tensor *other, dp_scalar alpha) {
    return map(self, ADD, self, other, alpha);
}

static dp_tensor *add_number(DP_UNUSED dp_context context, const dp_tensor *self, dp_scalar other,
                             dp_scalar alpha) {
    return map(NULL, ADD, self, NULL, dp_float(dp_as_double(other) * dp_as_double(alpha)));
}

static dp_tensor *multiply(DP_UNUSED dp_context context, const dp_tensor *self,
                           const dp_tensor *other) {
    return map(NULL, MULTIPLY, self, other, dp_int(1));
}

static dp_tensor *scale(DP_UNUSED dp_context context, const dp_tensor *self, dp_scalar other) {
    return map(NULL, MULTIPLY, self, NULL, other);
}

static dp_tensor *sum(DP_UNUSED dp_context context, const dp_tensor *self, dp_ints dim,
                      bool keepdim, dp_dtype dtype) {
    self = dp_to(self, (dp_options){.dtype = dtype});
    if (!self) return NULL;
    const dp_impl *impl = self->impl;
    const dp_ints chosen = dp_is_absent(dim) ? dp_int_list(NULL, 0) : dim;
    int64_t kept[DP_MAX_DIMS], sizes[DP_MAX_DIMS];
    int ndim = 0;
    for (int each = 0; each < impl->ndim; each++) {
        bool is_summed = chosen.count == 0;
        for (int i = 0; i < chosen.count; i++) is_summed |= chosen.ints[i] == each;
        kept[each] = is_summed ? 1 : impl->sizes[each];
        if (keepdim || !is_summed) sizes[ndim++] = kept[each];
    }
    dp_tensor *total = dp_zeros_ex(dp_int_list(sizes, ndim), dp_options_of(self));
    dp_tensor *spread = dp_expand(dp_view(total, dp_int_list(kept, impl->ndim)), dp_shape_of(impl));
    return spread && map(spread, ACCUMULATE, self, NULL, dp_int(0)) ? total : NULL;
}

static dp_status convert(const dp_iter *iter) {
    return launch_loop(iter, COPY, 0);
}

static dp_tensor *copy(DP_UNUSED dp_context context, dp_tensor *self, const dp_tensor *src,
                       bool non_blocking) {
    return dp_run_copy_ex(self, src, non_blocking, convert);
}

static dp_status set_each(const dp_iter *iter, dp_number element) {
    return launch_loop(iter, FILL, dp_as_double(dp_load_scalar(&element, iter->operands->dtype)));
}

static dp_tensor *fill(DP_UNUSED dp_context context, dp_tensor *self, dp_scalar value) {
    return dp_run_fill(self, value, set_each);
}

typedef struct drawing {
    dp_random_job draw;
    float *data;
    int64_t count;
} drawing;

static void run_drawing(const void *arguments) {
    drawing each = *(const drawing *)arguments;
    const dp_random_state *origin = each.draw.origin;
    if (origin)
        each.draw.start = (dp_random_state){origin->seed, origin->offset + each.draw.start.offset};
    for (int64_t i = 0; i < each.count; i++) {
        float block[4];
        dp_sample_block(&each.draw, DP_UNIFORM_F32, i / 4, block);
        each.data[i] = block[i % 4];
    }
}

static dp_status draw_floats(const dp_random_job *draw) {
    const dp_impl *self = draw->output;
    DP_TRY(dp_check_dtype("self", self->dtype, DP_DTYPE_BIT(DP_F32)));
    const drawing each = {*draw, (float *)self->data, self->numel};
    return host_launch(dp_native_stream(self->device),
                       (task){.run = run_drawing, .arguments = &each, .bytes = sizeof each});
}

static dp_tensor *fill_uniform(DP_UNUSED dp_context context, dp_tensor *self, double from,
                               double to, dp_generator *generator) {
    return uniform_impl(self, from, to, generator, draw_floats) == DP_OK ? self : NULL;
}

void use_host_kernels(void) {
    static bool are_registered;
    const dp_key key = DP_KEY_PRIVATE_USE_1;
    device = use_host_backend();
    if (are_registered) return;
    assert_ok(dp_override_add(key, "add", add, NULL));
    assert_ok(dp_override_add_(key, "add_in_place", add_in_place, NULL));
    assert_ok(dp_override_add_scalar(key, "add_number", add_number, NULL));
    assert_ok(dp_override_mul(key, "multiply", multiply, NULL));
    assert_ok(dp_override_mul_scalar(key, "scale", scale, NULL));
    assert_ok(dp_override_sum_dim(key, "sum", sum, NULL));
    assert_ok(dp_override_copy_(key, "copy", copy, NULL));
    assert_ok(dp_override_fill_(key, "fill", fill, NULL));
    assert_ok(dp_override_uniform_(key, "uniform", fill_uniform, NULL));
    are_registered = true;
}
