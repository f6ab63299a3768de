/* The CPU's matrix product, for the kernels of mm and of whatever else is built on it.
 *
 * Note [Reproducible products]
 * Threads divide only the rows and the columns of c, and never the depth. The order of an element's
 * sum follows from the sizes, the strides and the instruction set, and not from the tile that the
 * element is in. So no result depends on the number of threads. */
#ifndef DP_CPU_MATMUL_GEMM_H
#define DP_CPU_MATMUL_GEMM_H

#include "cpu/matmul/matrix.h"
#include "ops/matmul/packed_weight.h"
#include <libdispatch/internal/pointwise.h>

/* Supplies an operand that is not in memory as a matrix, as convolution's im2col does. It writes
 * the operand's `tile` to `to`, which is row-major and in the compute type. Several threads may
 * call it at once. */
typedef void dp_gemm_gather(const void *context, dp_matrix_tile tile, dp_matrix to);

/* Stores a finished `tile` of a c that is not in memory as a matrix. `from` is as `to` above. */
typedef void dp_gemm_scatter(const void *context, dp_matrix_tile tile, dp_matrix from);

/* c = activation(alpha * a @ b + beta * addend), `batch` times, where a is m x k and b is k x n. No
 * size is 0. The matrices have any strides, and any dtypes that share a compute type. Each element
 * of c is computed in that type, and rounded once. The addend may be c itself; nothing else may
 * overlap c. */
typedef struct dp_cpu_gemm {
    int64_t batch, m, n, k;
    dp_matrix a, b, c;
    dp_matrix addend; /* its data is NULL if there is none */
    dp_scalar alpha, beta;
    /* If this is not 0, b is packed: `b` describes the first panel, and the next starts this many
     * bytes later. See Note [Panels]. */
    int64_t panel_stride;
    /* Each of these, unless it is NULL, stands in for its matrix. c still gives its dtype. */
    dp_gemm_gather *gather_a, *gather_b;
    dp_gemm_scatter *scatter_c;
    const void *context;
    /* The loop of a pointwise operator of one tensor, for the compute type; or NULL. */
    dp_loop *activation;
    const dp_uniforms *uniforms;
} dp_cpu_gemm;

static inline bool dp_has_callbacks(const dp_cpu_gemm *gemm) {
    return gemm->gather_a || gemm->gather_b || gemm->scatter_c;
}

/* Computes the whole product, on the pool's threads if it is large. */
dp_status dp_cpu_run_gemm(const dp_cpu_gemm *gemm);

/* Computes one tile of c on the calling thread, as a task of another parallel loop may. The tile of
 * a packed b starts at a panel. */
void dp_gemm_tile(const dp_cpu_gemm *gemm, dp_matrix_tile tile, void *workspace);

/* The size of a workspace that is enough for any tile of any product of this dtype. */
size_t dp_gemm_workspace_bytes(dp_dtype dtype);

#endif
