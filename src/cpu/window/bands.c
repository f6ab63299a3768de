/* The channelwise kernels. Only float32 has vectors, and one kernel for each instruction set. */
#include "cpu/window/channelwise.h"

#include "cpu/common/unrolled.h"
#include <math.h>

enum { MOST_VECTORS = 4, RUN_PIXELS = 4, CORRELATED_PIXELS = 48 };

DP_INLINE int64_t pixel_at(const int *sizes, int depth, int height, int width) {
    return ((int64_t)depth * sizes[1] + height) * sizes[2] + width;
}

DP_INLINE int64_t tap_at(const dp_window *window, int depth, int height, int width) {
    return ((int64_t)depth * window->axes[1].kernel + height) * window->axes[2].kernel + width;
}

/* Whether the next pixels of a row all have every tap across, and so windows a stride apart.
 * Backward, that is so only with a stride of 1. */
DP_INLINE bool starts_run(const dp_band *band, int at) {
    const dp_axis *axis = &band->job->window->axes[2];
    const dp_taps *taps = band->taps[2] + at;
    return at + RUN_PIXELS <= band->end[2] && (axis->stride == 1 || !band->job->is_backward) &&
           taps[0].count == axis->kernel && taps[RUN_PIXELS - 1].count == axis->kernel;
}

DP_INLINE int64_t divisor_at(const dp_band *band, int depth, int height, int width) {
    if (band->job->divisor.fixed) return band->job->divisor.fixed;
    return (int64_t)band->counts[0][depth] * band->counts[1][height] * band->counts[2][width];
}

#define REAL float
#define INDEX int32_t
#define LOWEST (-INFINITY)
#define IS_HOT true

#define NAME(stem) stem##_f32
#define TARGET
#define VECTOR_BYTES 16
#include "cpu/window/bands.inc"

#ifdef __x86_64__
#define NAME(stem) stem##_f32_avx2
#define TARGET DP_TARGET_AVX2
#define VECTOR_BYTES 32
#include "cpu/window/bands.inc"

#define NAME(stem) stem##_f32_avx512
#define TARGET DP_TARGET_AVX512
#define VECTOR_BYTES 64
#include "cpu/window/bands.inc"
#endif

#undef IS_HOT
#define IS_HOT false

#define NAME(stem) stem##_f32_scalar
#define TARGET
#define VECTOR_BYTES 4
#include "cpu/window/bands.inc"

#undef REAL
#undef INDEX
#define REAL double
#define INDEX int64_t

#define NAME(stem) stem##_f64
#define TARGET
#define VECTOR_BYTES 8
#include "cpu/window/bands.inc"

#undef REAL
#undef LOWEST
#define REAL int64_t
#define LOWEST INT64_MIN

#define NAME(stem) stem##_i64
#define TARGET
#define VECTOR_BYTES 8
#include "cpu/window/bands.inc"

dp_band_kernel *dp_band_kernel_for(dp_dtype compute, int64_t lanes) {
    if (compute != DP_F32) return compute == DP_F64 ? fold_band_f64 : fold_band_i64;
    if (lanes == 1) return fold_band_f32_scalar;
#ifdef __x86_64__
    if (dp_cpu_isa() == DP_ISA_AVX512) return fold_band_f32_avx512;
    if (dp_cpu_isa() == DP_ISA_AVX2) return fold_band_f32_avx2;
#endif
    return fold_band_f32;
}
