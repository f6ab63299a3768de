/* Small gemms of 16-bit floats. One thread computes each matrix of the batch. The operands are
 * widened into row-major buffers, which stay in the cache, and the result is rounded once. */
#include "cpu/matmul/gemm.h"

#include <libdispatch/device.h>

enum { CACHE_LINE_FLOATS = 16, GROUPS_PER_THREAD = 4 };

typedef struct small_job {
    const dp_gemm *gemm;
    int64_t group_count;
    char *buffers; /* for each group, a, then c, then b */
    int64_t group_bytes;
} small_job;

static void gemm_group(const small_job *job, int64_t group, void *workspace) {
    const dp_gemm *gemm = job->gemm;
    const int64_t m = gemm->m, n = gemm->n, k = gemm->k;
    const dp_dtype compute = dp_compute_dtype(gemm->dtype);
    const dp_submatrix a = dp_dense_block(job->buffers + group * job->group_bytes, compute, k);
    const dp_submatrix c = dp_dense_block(a.data + m * a.row_stride, compute, n);
    const dp_submatrix b = dp_dense_block(c.data + m * c.row_stride, compute, n);
    dp_gemm wide = *gemm;
    wide.dtype = wide.c_dtype = compute;
    wide.batch = 1;
    wide.a = (dp_gemm_operand){a.data, k, 0, false};
    wide.b = (dp_gemm_operand){b.data, n, 0, false};
    wide.c = (dp_gemm_operand){c.data, n, 0, false};

    const int64_t end = (group + 1) * gemm->batch / job->group_count;
    for (int64_t index = group * gemm->batch / job->group_count; index < end; index++) {
        const dp_submatrix out = dp_block_at(dp_submatrix_of(gemm->c, gemm->c_dtype), index, 0, 0);
        dp_convert_block(a, dp_block_at(dp_submatrix_of(gemm->a, gemm->dtype), index, 0, 0), m, k);
        dp_convert_block(b, dp_block_at(dp_submatrix_of(gemm->b, gemm->dtype), index, 0, 0), k, n);
        if (dp_as_double(gemm->beta) != 0) dp_convert_block(c, out, m, n);
        dp_gemm_packed_serial(workspace, &wide);
        dp_convert_block(out, c, m, n);
    }
}

static void gemm_groups(int64_t begin, int64_t end, void *context, void *workspace) {
    for (int64_t group = begin; group < end; group++) gemm_group(context, group, workspace);
}

dp_status dp_gemm_small_half(const dp_gemm *gemm) {
    const int64_t m = gemm->m, n = gemm->n, k = gemm->k;
    const int64_t worthwhile = dp_divide_up(gemm->batch, dp_divide_up(DP_GRAIN, m * n * k));
    const int64_t groups = dp_min_i64(worthwhile, (int64_t)dp_num_threads() * GROUPS_PER_THREAD);
    /* The buffers are whole cache lines, so that no two groups write to the same line. */
    const int64_t count =
        dp_divide_up(m * k + m * n + k * n, CACHE_LINE_FLOATS) * CACHE_LINE_FLOATS;
    const dp_dtype compute = dp_compute_dtype(gemm->dtype);
    const dp_tensor *buffers = dp_new_tensor(DP_INTS(groups, count), compute, gemm->device);
    DP_TRY(dp_status_of(buffers));
    small_job job = {gemm, groups, buffers->impl->data, count * dp_element_size(compute)};
    return dp_parallel_for_with_workspace(groups, 1, gemm_groups, &job);
}
