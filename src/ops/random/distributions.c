/* Builds a sampling job from a distribution's arguments; see Note [Random sampling]. */
#include "ops/random/distributions.h"

#include "device/generator.h"
#include "ops/random/probabilities.h"
#include "ops_kernels.h"
#include <float.h>
#include <inttypes.h>

static dp_status fill(dp_tensor *self, dp_random_job *job, dp_generator *generator,
                      random_fill_stub *kernel) {
    const dp_impl *impl = self->impl;
    if (impl->numel == 0) return DP_OK;
    const dp_dtype dtype = job->distribution == DP_BERNOULLI ? DP_BOOL : impl->dtype;
    dp_tensor *dense = impl->contiguous && impl->dtype == dtype
                           ? self
                           : dp_new_tensor(dp_shape_of(impl), dtype, impl->device);
    DP_TRY(dp_status_of(dense));
    const int64_t blocks = dp_divide_up(impl->numel, dp_samples_per_block(job->distribution));
    DP_TRY(dp_reserve_philox_blocks(generator, impl->device, blocks, &job->start, &job->origin));
    job->output = dense->impl;
    DP_TRY(kernel(job));
    return dense == self ? DP_OK : dp_status_of(dp_copy_(self, dense));
}

static dp_number number_for(dp_dtype dtype, double value) {
    return dtype == DP_F64 ? (dp_number){.f64 = value} : (dp_number){.f32 = (float)value};
}

/* The greatest value of a floating dtype that is not above `limit`. A long double holds any double
 * and any int64. */
static long double round_down(long double limit, dp_dtype dtype) {
    static const struct {
        int digits, least_exponent;
    } formats[] = {
        [DP_F16] = {11, -13}, [DP_BF16] = {8, -125}, [DP_F32] = {24, -125}, [DP_F64] = {53, -1021}};
    int exponent;
    frexpl(limit, &exponent);
    exponent = (int)dp_max_i64(exponent, formats[dtype].least_exponent) - formats[dtype].digits;
    return ldexpl(floorl(ldexpl(limit, -exponent)), exponent);
}

static long double round_up(long double limit, dp_dtype dtype) {
    return -round_down(-limit, dtype);
}

dp_status uniform_meta(const dp_tensor *self, double from, double to,
                       DP_UNUSED dp_generator *generator) {
    const dp_dtype dtype = self->impl->dtype;
    DP_TRY(dp_check_dtype("self", dtype, DP_FLOATING_DTYPES));
    if (!(from <= to) || !isfinite(to - from))
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "from is %g and to is %g; they must be in order, a finite distance apart",
                       from, to);
    DP_TRY(dp_check_range("from", dp_float(from), dtype));
    DP_TRY(dp_check_range("to", dp_float(to), dtype));
    return dp_check_range("to - from", dp_float(to - from), dtype);
}

dp_status uniform_impl(dp_tensor *self, double from, double to, dp_generator *generator,
                       random_fill_stub *kernel) {
    const dp_dtype dtype = self->impl->dtype;
    double min_value = (double)round_up(from, dtype);
    double max_value = from < to ? (double)round_down(nextafter(to, from), dtype) : -INFINITY;
    if (max_value < min_value)
        min_value = max_value = from; /* the dtype has no value in the range */
    dp_random_job job = {.distribution = dtype == DP_F64 ? DP_UNIFORM_F64 : DP_UNIFORM_F32,
                         .base = number_for(dtype, from),
                         .scale = number_for(dtype, to - from),
                         .min_value = number_for(dtype, min_value),
                         .max_value = number_for(dtype, max_value)};
    return fill(self, &job, generator, kernel);
}

dp_status normal_meta(const dp_tensor *self, DP_UNUSED double mean, double std,
                      DP_UNUSED dp_generator *generator) {
    DP_TRY(dp_check_dtype("self", self->impl->dtype, DP_FLOATING_DTYPES));
    return std >= 0 ? DP_OK : DP_FAIL(DP_ERROR_ARGUMENT, "std is %g; it must be at least 0", std);
}

dp_status normal_impl(dp_tensor *self, double mean, double std, dp_generator *generator,
                      random_fill_stub *kernel) {
    const dp_dtype dtype = self->impl->dtype;
    dp_random_job job = {.distribution = dtype == DP_F64 ? DP_NORMAL_F64 : DP_NORMAL_F32,
                         .base = number_for(dtype, mean),
                         .scale = number_for(dtype, std)};
    return fill(self, &job, generator, kernel);
}

dp_status exponential_meta(const dp_tensor *self, double lambd, DP_UNUSED dp_generator *generator) {
    DP_TRY(dp_check_dtype("self", self->impl->dtype, DP_FLOATING_DTYPES));
    return lambd > 0 ? DP_OK : DP_FAIL(DP_ERROR_ARGUMENT, "lambd is %g; it must be above 0", lambd);
}

dp_status exponential_impl(dp_tensor *self, double lambd, dp_generator *generator,
                           random_fill_stub *kernel) {
    const dp_dtype dtype = self->impl->dtype;
    const double least = isinf(lambd) ? 0 : (double)round_up(DBL_MIN, dtype);
    dp_random_job job = {.distribution = dtype == DP_F64 ? DP_EXPONENTIAL_F64 : DP_EXPONENTIAL_F32,
                         .scale = number_for(dtype, 1 / lambd),
                         .min_value = number_for(dtype, least)};
    return fill(self, &job, generator, kernel);
}

dp_status bernoulli_meta(DP_UNUSED const dp_tensor *self, double p,
                         DP_UNUSED dp_generator *generator) {
    return dp_check_probability(p);
}

dp_status bernoulli_impl(dp_tensor *self, double p, dp_generator *generator,
                         random_fill_stub *kernel) {
    dp_random_job job = {.distribution = DP_BERNOULLI, .scale = number_for(DP_F32, p)};
    return fill(self, &job, generator, kernel);
}

static dp_status fail_on_range(int64_t low, int64_t high, const char *subject, const char *fault) {
    return DP_FAIL(DP_ERROR_ARGUMENT, "low is %" PRId64 " and high is %" PRId64 "; %s %s", low,
                   high, subject, fault);
}

static bool holds(dp_dtype dtype, int64_t integer) {
    if (dp_is_floating(dtype)) return dtype != DP_F16 || (integer >= -65504 && integer <= 65504);
    dp_number element;
    dp_store_integer(&element, dtype, integer);
    return dp_load_integer(&element, dtype) == integer;
}

static dp_random_job integers_job(dp_dtype dtype, int64_t low, int64_t high) {
    long double min_value = low, max_value = high - 1;
    if (dp_is_floating(dtype))
        min_value = round_up(min_value, dtype), max_value = round_down(max_value, dtype);
    /* Where the dtype has no value in the range, `min_value` may have rounded up past any int64. */
    if (max_value < min_value) min_value = 1, max_value = 0;
    return (dp_random_job){.distribution = DP_INTEGERS,
                           .base.i64 = low,
                           .scale.i64 = (int64_t)((uint64_t)high - (uint64_t)low),
                           .min_value.i64 = (int64_t)min_value,
                           .max_value.i64 = (int64_t)max_value};
}

dp_status integers_meta(const dp_tensor *self, int64_t low, int64_t high,
                        DP_UNUSED dp_generator *generator) {
    const dp_dtype dtype = self->impl->dtype;
    if (low >= high) return fail_on_range(low, high, "low", "must be less");
    if (!holds(dtype, low) || !holds(dtype, high - 1))
        return fail_on_range(low, high, dp_dtype_name(dtype), "cannot hold that range");
    const dp_random_job job = integers_job(dtype, low, high);
    if (job.min_value.i64 <= job.max_value.i64) return DP_OK;
    return fail_on_range(low, high, dp_dtype_name(dtype), "has no value in that range");
}

dp_status integers_impl(dp_tensor *self, int64_t low, int64_t high, dp_generator *generator,
                        random_fill_stub *kernel) {
    dp_random_job job = integers_job(self->impl->dtype, low, high);
    return fill(self, &job, generator, kernel);
}
