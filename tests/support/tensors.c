#include "support/tensors.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

const dp_dtype all_dtypes[] = {DP_BOOL, DP_U8,  DP_I8,   DP_I16, DP_I32,
                               DP_I64,  DP_F16, DP_BF16, DP_F32, DP_F64};
const dp_dtype floating_dtypes[] = {DP_F16, DP_BF16, DP_F32, DP_F64};
const dp_dtype integer_dtypes[] = {DP_U8, DP_I8, DP_I16, DP_I32, DP_I64};
const arrangement arrangements[] = {ROW_MAJOR, COLUMN_MAJOR, MISALIGNED, EVERY_OTHER, PADDED_ROWS};

static dp_tensor *made(dp_tensor *tensor) {
    if (!tensor) fail_at(HERE, "cannot make a tensor for the test: %s", dp_error_message());
    return tensor;
}

static int64_t product_of(dp_ints sizes) {
    int64_t product = 1;
    for (int dim = 0; dim < sizes.count; dim++) product *= sizes.ints[dim];
    return product;
}

dp_options as(dp_dtype dtype) {
    return (dp_options){.dtype = dtype, .device = device};
}

enum { MOST_WRITTEN = 256 };

typedef struct literal {
    const char *text, *next;
    dp_dtype dtype;
    int ndim, count;
    int64_t sizes[DP_MAX_DIMS];
    dp_number elements[MOST_WRITTEN]; /* f64 or i64 */
} literal;

static bool take(literal *in, const char *token) {
    in->next += strspn(in->next, " ");
    if (strncmp(in->next, token, strlen(token)) != 0) return false;
    in->next += strlen(token);
    return true;
}

static void expect(const literal *in, bool is_right) {
    if (!is_right) fail_at(HERE, "cannot read \"%s\" at \"%s\"", in->text, in->next);
}

static void read_number(literal *in) {
    expect(in, in->count < MOST_WRITTEN);
    char *end;
    dp_number *element = &in->elements[in->count++];
    if (dp_is_floating(in->dtype)) element->f64 = strtod(in->next, &end);
    else element->i64 = strtoll(in->next, &end, 10);
    expect(in, end != in->next);
    in->next = end;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as a tensor has dimensions
static void read_elements(literal *in, int dim) {
    if (!take(in, "[")) {
        expect(in, dim == in->ndim);
        read_number(in);
        return;
    }
    expect(in, dim < DP_MAX_DIMS);
    const bool is_first = dim == in->ndim;
    in->ndim += is_first;
    int64_t size = 0;
    for (; !take(in, "]"); size++) {
        expect(in, size == 0 || take(in, ","));
        read_elements(in, dim + 1);
    }
    expect(in, is_first || size == in->sizes[dim]);
    in->sizes[dim] = size;
}

dp_tensor *on_cpu(const char *text) {
    static const char *const names[] = {"bool", "u8",  "i8",   "i16", "i32",
                                        "i64",  "f16", "bf16", "f32", "f64"};
    literal in = {.text = text, .next = text, .dtype = DP_F32};
    for (int i = 0; i < DP_COUNT(names); i++)
        if (take(&in, names[i])) in.dtype = all_dtypes[i];
    read_elements(&in, 0);
    expect(&in, *in.next == '\0');

    DP_SCOPE;
    const dp_dtype carrier = dp_is_floating(in.dtype) ? DP_F64 : DP_I64;
    dp_tensor *wide = dp_from_data(in.elements, carrier, dp_int_list(in.sizes, in.ndim));
    return made(dp_escape(dp_to(wide, (dp_options){.dtype = in.dtype})));
}

dp_tensor *T(const char *text) {
    DP_SCOPE;
    return made(dp_escape(dp_to(on_cpu(text), (dp_options){.device = device})));
}

dp_tensor *leaf(const char *text) {
    return made(dp_require_grad(T(text)));
}

double *new_values(int64_t count) {
    return dp_data(made(dp_zeros_ex(DP_INTS(count), (dp_options){.dtype = DP_F64})));
}

double *values_of(const dp_tensor *tensor) {
    assert_ok(tensor);
    double *values = new_values(dp_numel(tensor));
    assert_ok(dp_to_data(tensor, values, DP_F64, dp_numel(tensor)));
    return values;
}

dp_tensor *from_values(const double *values, dp_dtype dtype, dp_ints sizes) {
    DP_SCOPE;
    dp_tensor *host = dp_to(dp_from_data(values, DP_F64, sizes), (dp_options){.dtype = dtype});
    return made(dp_escape(dp_to(host, as(dtype))));
}

dp_tensor *filled(dp_dtype dtype, dp_ints sizes, double value) {
    return made(dp_full_ex(sizes, dp_float(value), as(dtype)));
}

dp_tensor *counting(dp_dtype dtype, dp_ints sizes) {
    DP_SCOPE;
    const int64_t count = product_of(sizes);
    double *values = new_values(count);
    for (int64_t i = 0; i < count; i++) values[i] = (double)i;
    return made(dp_escape(from_values(values, dtype, sizes)));
}

static unsigned short random_state[3];

void restart_samples(void) {
    memcpy(random_state, (unsigned short[]){1, 2, 3}, sizeof random_state);
}

dp_tensor *sample(dp_dtype dtype, dp_ints sizes, double low, double high) {
    DP_SCOPE;
    const int64_t count = product_of(sizes);
    double *values = new_values(count);
    for (int64_t i = 0; i < count; i++) {
        values[i] = low + (high - low) * erand48(random_state);
        if (!dp_is_floating(dtype)) values[i] = round(values[i]);
    }
    return made(dp_escape(from_values(values, dtype, sizes)));
}

dp_tensor *strided(const dp_tensor *base, dp_ints sizes, dp_ints strides, int64_t offset) {
    assert_ok(base);
    dp_geometry geometry = dp_row_major(sizes);
    for (int dim = 0; dim < sizes.count; dim++) geometry.strides[dim] = strides.ints[dim];
    return made(dp_new_view(base, &geometry, offset));
}

const char *arrangement_name(arrangement how) {
    static const char *const names[] = {"row-major", "column-major", "misaligned", "every other",
                                        "padded"};
    return names[how];
}

dp_tensor *arranged(const dp_tensor *tensor, arrangement how) {
    DP_SCOPE;
    assert_ok(tensor);
    const dp_ints sizes = dp_sizes(tensor);
    int64_t strides[DP_MAX_DIMS], extent = how == EVERY_OTHER ? 2 : 1;
    for (int step = 0; step < sizes.count; step++) {
        const int dim = how == COLUMN_MAJOR ? step : sizes.count - 1 - step;
        strides[dim] = extent;
        extent *= dp_max_i64(sizes.ints[dim], 1) + (how == PADDED_ROWS && step == 0 ? 3 : 0);
    }
    /* The gaps hold a value that spoils any result which reads them. */
    const dp_dtype dtype = dp_dtype_of(tensor);
    dp_tensor *memory = filled(dtype, DP_INTS(extent + 1), dp_is_floating(dtype) ? NAN : 99);
    dp_tensor *view = strided(memory, sizes, dp_int_list(strides, sizes.count), how == MISALIGNED);
    return made(dp_escape(dp_copy_(view, tensor)));
}

double epsilon_of(dp_dtype dtype) {
    static const double epsilons[] = {
        [DP_F16] = 0x1p-10, [DP_BF16] = 0x1p-7, [DP_F32] = FLT_EPSILON, [DP_F64] = DBL_EPSILON};
    return epsilons[dtype];
}

tolerance rounding_of(dp_dtype dtype) {
    const double computed = 8 * epsilon_of(dp_compute_dtype(dtype));
    const double stored = dp_dtype_size(dtype) == 2 ? epsilon_of(dtype) / 2 : 0;
    const double subnormal = dtype == DP_F16 ? 0x1p-25 : 0;
    return (tolerance){computed + stored, subnormal};
}

static void check_made(source_line where, const dp_tensor *tensor) {
    if (!tensor) fail_at(where, "the call failed: %s", dp_error_message());
}

void check_shape(source_line where, const dp_tensor *actual, dp_ints sizes) {
    check_made(where, actual);
    if (!dp_same_ints(dp_sizes(actual), sizes))
        fail_at(where, "the shape is %s, not %s", DP_SHAPE(actual), dp_shape_text(sizes).text);
}

void check_strides(source_line where, const dp_tensor *actual, dp_ints strides) {
    check_made(where, actual);
    if (!dp_same_ints(dp_strides(actual), strides))
        fail_at(where, "the strides are %s, not %s", dp_value_text(dp_strides(actual)).text,
                dp_value_text(strides).text);
}

static bool is_within(double actual, double expected, tolerance allowed) {
    if (isnan(expected)) return isnan(actual);
    if (isinf(expected)) return actual == expected;
    return fabs(actual - expected) <= allowed.absolute + allowed.relative * fabs(expected);
}

void check_values(source_line where, const dp_tensor *actual, const double *expected,
                  tolerance allowed) {
    DP_SCOPE;
    check_made(where, actual);
    const double *values = values_of(actual);
    for (int64_t i = 0, count = dp_numel(actual); i < count; i++)
        if (!is_within(values[i], expected[i], allowed))
            fail_at(where, "element %" PRId64 " is %.17g, not %.17g", i, values[i], expected[i]);
}

/* A double cannot tell large integers apart. */
static void check_integers(source_line where, const dp_tensor *actual, const dp_tensor *expected) {
    const int64_t count = dp_numel(actual);
    int64_t *both = dp_data(made(dp_empty_ex(DP_INTS(2, count), (dp_options){.dtype = DP_I64}, 0)));
    assert_ok(dp_to_data(actual, both, DP_I64, count));
    assert_ok(dp_to_data(expected, both + count, DP_I64, count));
    for (int64_t i = 0; i < count; i++)
        if (both[i] != both[count + i])
            fail_at(where, "element %" PRId64 " is %" PRId64 ", not %" PRId64, i, both[i],
                    both[count + i]);
}

void check_tensor(source_line where, const dp_tensor *actual, const dp_tensor *expected,
                  bool exactly) {
    DP_SCOPE;
    check_made(where, expected);
    check_shape(where, actual, dp_sizes(expected));
    if (!dp_same_device(dp_device_of(actual), dp_device_of(expected)))
        fail_at(where, "the tensor is on %s, not %s", dp_device_text(dp_device_of(actual)).text,
                dp_device_text(dp_device_of(expected)).text);
    const dp_dtype dtype = dp_dtype_of(expected);
    if (dp_dtype_of(actual) != dtype)
        fail_at(where, "the dtype is %s, not %s", dp_dtype_name(dp_dtype_of(actual)),
                dp_dtype_name(dtype));
    if (!dp_is_floating(dtype)) check_integers(where, actual, expected);
    else check_values(where, actual, values_of(expected), exactly ? EXACTLY : rounding_of(dtype));
}

static dp_status copy_opaquely(DP_UNUSED const dp_op *op, DP_UNUSED dp_context context,
                               const dp_value *arguments, dp_value *results) {
    results[0] = dp_tensor_value(dp_clone(arguments[0].tensor));
    return dp_status_of(results[0].tensor);
}

dp_tensor *opaque(const dp_tensor *tensor) {
    static const dp_op *op;
    if (!op) {
        op = dp_define("test::opaque(Tensor self) -> Tensor");
        assert_ok(dp_register_boxed(op, DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD, "copy_opaquely",
                                    copy_opaquely, NULL));
    }
    dp_value argument = dp_tensor_value(tensor), result;
    assert_ok(dp_call(op, &argument, 1, &result, 1));
    return result.tensor;
}
