/* arange, linspace and eye. */
#include "ops_kernels.h"
#include "tensor/tensor.h"
#include <inttypes.h>
#include <math.h>

static dp_status fail_on_range(dp_scalar start, dp_scalar end, dp_scalar step, const char *fault) {
    return DP_FAIL(DP_ERROR_ARGUMENT, "start is %s, end is %s and step is %s; %s",
                   dp_value_text(start).text, dp_value_text(end).text, dp_value_text(step).text,
                   fault);
}

static const char WRONG_WAY[] = "step must lead from start toward end";
static const char TOO_MANY[] = "that is too many elements";

/* Counts in integers, since a double would round. */
static dp_status count_integers(int64_t *count, dp_scalar start, dp_scalar end, dp_scalar step) {
    const int64_t low = step.integer > 0 ? start.integer : end.integer;
    const int64_t high = step.integer > 0 ? end.integer : start.integer;
    if (step.integer == 0 || high < low) return fail_on_range(start, end, step, WRONG_WAY);
    const uint64_t distance = (uint64_t)high - (uint64_t)low, stride = dp_magnitude(step.integer);
    const uint64_t steps = distance / stride + (distance % stride != 0);
    if (steps > INT64_MAX) return fail_on_range(start, end, step, TOO_MANY);
    *count = (int64_t)steps;
    return DP_OK;
}

static dp_status count_reals(int64_t *count, dp_scalar start, dp_scalar end, dp_scalar step) {
    const double from = dp_as_double(start), to = dp_as_double(end), stride = dp_as_double(step);
    if (!isfinite(from) || !isfinite(to))
        return fail_on_range(start, end, step, "start and end must be finite");
    if (!(stride > 0 && to >= from) && !(stride < 0 && to <= from))
        return fail_on_range(start, end, step, WRONG_WAY);
    *count = dp_truncate(ceil((to - from) / stride));
    return *count < 0 ? fail_on_range(start, end, step, TOO_MANY) : DP_OK;
}

dp_status arange_meta(dp_spec *out, dp_scalar start, dp_scalar end, dp_scalar step,
                      dp_options options) {
    DP_TRY(dp_check_dense_options(options));
    const bool is_real =
        start.tag == DP_TAG_FLOAT || end.tag == DP_TAG_FLOAT || step.tag == DP_TAG_FLOAT;
    if (!options.dtype) options.dtype = is_real ? DP_F32 : DP_I64;
    DP_TRY(dp_check_dtype("dtype", options.dtype, DP_INTEGER_DTYPES | DP_FLOATING_DTYPES));
    *out = dp_spec_of(DP_INTS(0), options.dtype);
    return (is_real ? count_reals : count_integers)(&out->sizes[0], start, end, step);
}

dp_tensor *arange(dp_scalar end, dp_options options) {
    return dp_arange_start_step_ex(dp_int(0), end, dp_int(1), options);
}

dp_tensor *arange_start(dp_scalar start, dp_scalar end, dp_options options) {
    return dp_arange_start_step_ex(start, end, dp_int(1), options);
}

dp_tensor *arange_start_out(dp_tensor *out, dp_scalar start, dp_scalar end, dp_scalar step) {
    return dp_deliver(dp_target_of(out, true),
                      dp_arange_start_step_ex(start, end, step, dp_options_of(out)));
}

static dp_status check_count(const char *name, int64_t count) {
    if (count >= 0) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "%s is %" PRId64 "; it cannot be negative", name, count);
}

/* The elements are computed in float64, so an integer dtype's must be integers that it holds. */
static dp_status check_bound(const char *name, dp_scalar bound, dp_dtype dtype) {
    DP_TRY(dp_check_range(name, bound, dtype));
    if (dp_is_floating(dtype) || fabs(dp_as_double(bound)) < 0x1p53) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "%s is %s; for integers its magnitude must be below 2^53",
                   name, dp_value_text(bound).text);
}

dp_status linspace_meta(dp_spec *out, dp_scalar start, dp_scalar end, int64_t steps,
                        dp_options options) {
    DP_TRY(dp_check_dense_options(options));
    const dp_dtype dtype = options.dtype ? options.dtype : DP_F32;
    DP_TRY(dp_check_dtype("dtype", dtype, DP_INTEGER_DTYPES | DP_FLOATING_DTYPES));
    DP_TRY(check_count("steps", steps));
    if (steps > 0) DP_TRY(check_bound("start", start, dtype));
    if (steps > 1) DP_TRY(check_bound("end", end, dtype));
    *out = dp_spec_of(DP_INTS(steps), dtype);
    return DP_OK;
}

dp_tensor *eye_m(int64_t n, int64_t m, dp_options options) {
    if (check_count("n", n) != DP_OK || check_count("m", m) != DP_OK) return NULL;
    dp_tensor *matrix = dp_zeros_ex(DP_INTS(n, m), options);
    if (!matrix) return NULL;
    const dp_geometry diagonal = {
        .ndim = 1, .sizes = {dp_min_i64(n, m)}, .strides = {n > 1 ? m + 1 : 1}};
    return dp_fill_(dp_new_view(matrix, &diagonal, 0), dp_int(1)) ? matrix : NULL;
}

dp_tensor *eye(int64_t n, dp_options options) {
    return eye_m(n, n, options);
}
