/* The CPU's kernel for mm and its relatives. */
#include "cpu/matmul/cblas.h"
#include "cpu/matmul/gemm.h"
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
    job->scatter_c = NULL;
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
