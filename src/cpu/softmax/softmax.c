/* softmax, log_softmax and their backwards. */
#include "ops/softmax/softmax.h"

#include "cpu/common/exp_polynomial.h"
#include "cpu/common/rowwise.h"
#include "ops_kernels.h"

#include <libdispatch/internal/math.h>

/* e^x, within 2 ulp, for an x that is not positive. Unlike a call of the C library's expf, this
 * inline function spills no registers, vectorises under every compiler, and is no slower where a
 * mask has put -inf.
 *
 * With x = n ln 2 + r it is 2^n e^r, and a minimax polynomial gives e^r. The two factors are scaled
 * by 2^64 and 2^-64, so that both are normal even if their product is not. */
DP_INLINE float exp_nonpositive_f32(float x) {
    const uint32_t kept = 0 - (uint32_t) !(x < -104); /* a mask costs less than choosing */
    x = dp_float_of(dp_bits_of(x) & kept);
    const float shifted = x * 1.44269504f + 0x1.8p23f; /* this rounds n into the low bits */
    const float n = shifted - 0x1.8p23f;
    const float r = x - n * 0x1.62ep-1f - n * 3.1946183e-5f; /* the first product is exact */
    const float scale = 0x1p-64f;
    float sum = dp_exp_polynomial[6] * scale;
    sum = sum * r + dp_exp_polynomial[5] * scale;
    sum = sum * r + dp_exp_polynomial[4] * scale;
    sum = sum * r + dp_exp_polynomial[3] * scale;
    sum = sum * r + dp_exp_polynomial[2] * scale;
    sum = (sum * r + dp_exp_polynomial[1] * scale) * r + dp_exp_polynomial[0] * scale;
    return sum * dp_float_of(((dp_bits_of(shifted) + 127 + 64) << 23) & kept);
}

/* The vector exp calls the scalar exp for a lane that underflows, so such lanes are masked out
 * first. */
DP_INLINE double exp_nonpositive_f64(double x) {
    const uint64_t is_kept = !(x < -746);
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits &= 0 - is_kept; /* a choice would become a branch around the call */
    memcpy(&x, &bits, sizeof x);
    return exp(x) * (double)(int32_t)is_kept;
}

#define REAL float
#define NAME(stem) stem##_f32
#define EXP expf
#include "cpu/softmax/rows.inc"

#define REAL double
#define NAME(stem) stem##_f64
#define EXP exp
#include "cpu/softmax/rows.inc"

static const dp_row_kernel forward = {forward_f32_variants, forward_f64_variants, 1};
static const dp_row_kernel backward = {backward_f32_variants, backward_f64_variants, 2};

/* Strided rows are transposed first, since the transpose reads memory in a better order than the
 * kernel would. */
static dp_status run_along_dim(const dp_row_kernel *kernel, const dp_softmax_job *job) {
    dp_tensor *out = job->out;
    const dp_tensor *inputs[] = {job->inputs[0], job->inputs[1]};
    const int64_t dim = job->dim;
    const dp_lines rows = dp_lines_along(out->impl, dim);
    if (rows.inner == 1) return dp_cpu_for_each_row(kernel, out, inputs, rows.length, &job->kind);

    for (int i = 0; i < kernel->input_count; i++)
        DP_TRY(dp_status_of(inputs[i] = dp_transpose(inputs[i], dim, -1)));
    dp_tensor *result = dp_new_tensor(dp_shape_of(inputs[0]->impl), out->impl->dtype, dp_cpu());
    DP_TRY(dp_status_of(result));
    DP_TRY(dp_cpu_for_each_row(kernel, result, inputs, rows.length, &job->kind));
    return dp_status_of(dp_copy_(out, dp_transpose(result, dim, -1)));
}

dp_status softmax_cpu(const dp_softmax_job *job) {
    return run_along_dim(&forward, job);
}

dp_status softmax_backward_cpu(const dp_softmax_job *job) {
    return run_along_dim(&backward, job);
}
