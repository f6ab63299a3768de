#ifndef DP_CPU_MATMUL_EPILOGUE_H
#define DP_CPU_MATMUL_EPILOGUE_H

#include "cpu/matmul/gemm.h"

/* Applies the activation to a tile's finished sums while they are in the cache, and stores them in
 * c unless that is where they are. The rows of `sums` are dense. */
DP_INLINE void dp_finish_tile(const dp_cpu_gemm *gemm, dp_matrix_tile tile, dp_matrix sums) {
    for (int64_t row = 0; gemm->activation && row < tile.rows; row++) {
        char *const elements = sums.data + row * sums.row_stride;
        gemm->activation(tile.columns, (char *const[]){elements, elements}, gemm->uniforms);
    }
    if (gemm->scatter_c) {
        gemm->scatter_c(gemm->context, tile, sums);
        return;
    }
    const dp_matrix c = dp_tile_of(gemm->c, tile);
    if (sums.data != c.data) dp_copy_matrix(c, sums, tile.rows, tile.columns);
}

#endif
