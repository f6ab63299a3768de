/* Batches of small products, each whole on one thread.
 *
 * The operands are brought into row-major buffers of the compute type, which stay in the cache. So
 * one loop serves every dtype and layout, and keeps a patch of sums in registers. */
#include "cpu/matrix.h"

#include <libdispatch/device.h>

enum { PATCH_ROWS = 4, PATCH_COLUMNS = 16, GROUPS_PER_THREAD = 4 };

typedef struct small_job {
    const dp_gemm *gemm;
    int64_t group_count;
    char *buffers; /* for each group, a, then c, then b and PATCH_COLUMNS zeros */
    int64_t group_bytes;
} small_job;

#define REAL float
#define NAME(stem) stem##_f32
#include "cpu/matrix_patch.inc"

#define REAL double
#define NAME(stem) stem##_f64
#include "cpu/matrix_patch.inc"

DP_INLINE void multiply(const dp_gemm *gemm, void *c, const void *a, const void *b) {
    if (gemm->dtype == DP_F64) multiply_f64(gemm, c, a, b);
    else multiply_f32(gemm, c, a, b);
}
DP_CPU_VARIANTS(multiply, (const dp_gemm *gemm, void *c, const void *a, const void *b),
                (gemm, c, a, b));

static void multiply_group(const small_job *job, int64_t group) {
    const dp_gemm *gemm = job->gemm;
    const int64_t m = gemm->m, n = gemm->n, k = gemm->k;
    const dp_dtype compute = dp_compute_dtype(gemm->dtype);
    const dp_block a = dp_dense_block(job->buffers + group * job->group_bytes, compute, k);
    const dp_block c = dp_dense_block(a.data + m * a.row_stride, compute, n);
    const dp_block b = dp_dense_block(c.data + m * c.row_stride, compute, n);
    memset(b.data + k * b.row_stride, 0, (size_t)(PATCH_COLUMNS * b.column_stride));

    const int64_t end = (group + 1) * gemm->batch / job->group_count;
    for (int64_t index = group * gemm->batch / job->group_count; index < end; index++) {
        const dp_block out = dp_block_at(dp_block_of(gemm->c, gemm->c_dtype), index, 0, 0);
        dp_convert_block(a, dp_block_at(dp_block_of(gemm->a, gemm->dtype), index, 0, 0), m, k);
        dp_convert_block(b, dp_block_at(dp_block_of(gemm->b, gemm->dtype), index, 0, 0), k, n);
        if (dp_as_double(gemm->beta) != 0) dp_convert_block(c, out, m, n);
        multiply_variants[dp_cpu_isa()](gemm, c.data, a.data, b.data);
        dp_convert_block(out, c, m, n);
    }
}

static void multiply_groups(int64_t begin, int64_t end, void *context) {
    for (int64_t group = begin; group < end; group++) multiply_group(context, group);
}

dp_status dp_gemm_small(const dp_gemm *gemm) {
    const int64_t m = gemm->m, n = gemm->n, k = gemm->k;
    const int64_t worthwhile = dp_divide_up(gemm->batch, dp_divide_up(DP_GRAIN, m * n * k));
    const int64_t groups = dp_lesser(worthwhile, (int64_t)dp_num_threads() * GROUPS_PER_THREAD);
    /* Whole patches, so that no two groups write to one line of the cache. */
    const int64_t count = (dp_divide_up(m * k + m * n + k * n, PATCH_COLUMNS) + 1) * PATCH_COLUMNS;
    const dp_dtype compute = dp_compute_dtype(gemm->dtype);
    const dp_tensor *buffers = dp_new_tensor(DP_INTS(groups, count), compute, gemm->device);
    DP_TRY(dp_status_of(buffers));
    small_job job = {gemm, groups, buffers->impl->data, count * dp_element_size(compute)};
    dp_parallel_for(groups, 1, multiply_groups, &job);
    return DP_OK;
}
