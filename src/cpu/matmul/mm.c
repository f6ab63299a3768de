/* The CPU's kernels for mm, its relatives, and packed_linear. */
#include "cpu/matmul/cblas.h"
#include "cpu/matmul/gemm.h"
#include "ops/matmul/matmul.h"
#include "ops_kernels.h"
#include <libdispatch/kernel/inspect.h>

DP_INLINE void describe(dp_cpu_gemm *job, const dp_gemm *gemm) {
    /* There is no initialiser, since clearing the struct slows a small gemm. */
    job->batch = gemm->batch;
    job->m = gemm->m;
    job->n = gemm->n;
    job->k = gemm->k;
    job->a = dp_matrix_of(gemm->a->impl);
    job->b = dp_matrix_of(gemm->b->impl);
    job->c = dp_dense_matrix(gemm->out->impl->data, gemm->out->impl->dtype, gemm->n);
    job->c.batch_stride = gemm->m * job->c.row_stride;
    job->addend = gemm->addend ? dp_matrix_of(gemm->addend->impl) : (dp_matrix){0};
    job->alpha = gemm->alpha;
    job->beta = gemm->beta;
    job->panel_stride = 0;
    job->gather_a = job->gather_b = NULL;
    job->context = NULL;
    job->activation = NULL;
    job->uniforms = NULL;
}

const char *dp_blas_name(void) {
#ifdef DP_CBLAS_NAME
    return DP_CBLAS_NAME;
#else
    return "none";
#endif
}

dp_status gemm_cpu(const dp_gemm *gemm) {
#ifdef DP_CBLAS_NAME
    if (dp_suits_cblas(gemm)) return dp_cblas_gemm(gemm);
#endif
    dp_cpu_gemm job;
    describe(&job, gemm);
    return dp_cpu_run_gemm(&job);
}

dp_tensor *packed_linear_cpu(const dp_tensor *input, const dp_tensor *packed, int64_t out_features,
                             const dp_tensor *bias, const char *activation) {
    if (dp_check_packed_linear(input, packed, out_features, bias, activation) != DP_OK) return NULL;
    const dp_impl *x = input->impl, *w = packed->impl;
    const dp_dtype dtype = x->dtype;
    /* A weight that was converted to or from float64 after it was packed has another width. */
    if (x->numel == 0 || w->numel == 0 || w->sizes[2] != dp_panel_width(dtype))
        return packed_linear_unfused(input, packed, out_features, bias, activation);
    const int64_t k = w->sizes[1], m = x->numel / k;
    dp_spec result = dp_spec_of(dp_shape_of(x), dtype);
    result.sizes[x->ndim - 1] = out_features;
    dp_tensor *out = dp_new_tensor(dp_sizes_in(&result), dtype, x->device);
    const dp_tensor *rows = dp_reshape_if_needed(input, DP_INTS(m, k));
    packed = dp_dense(packed, dtype);
    if (!out || !rows || !packed) return NULL;

    const dp_matrix panel = dp_dense_matrix(packed->impl->data, dtype, dp_panel_width(dtype));
    const dp_loops *loops = dp_activation_loops(activation);
    dp_cpu_gemm job = {.batch = 1,
                       .m = m,
                       .n = out_features,
                       .k = k,
                       .a = dp_matrix_of(rows->impl),
                       .b = panel,
                       .c = dp_dense_matrix(out->impl->data, dtype, out_features),
                       .alpha = dp_int(1),
                       .beta = dp_int(1),
                       .panel_stride = k * panel.row_stride};
    if (bias != DP_NONE) job.addend = dp_matrix_of(bias->impl);
    if (loops) job.activation = (dtype == DP_F64 ? loops->f64 : loops->f32)[dp_cpu_isa()];
    return dp_cpu_run_gemm(&job) == DP_OK ? out : NULL;
}
