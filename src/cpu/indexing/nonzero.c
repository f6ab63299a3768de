#include "ops/indexing/nonzero.h"

#include "ops_kernels.h"

enum { GRAIN = DP_GRAIN / DP_MASK_PIECE };

typedef struct job {
    const dp_mask *mask;
    const int64_t *ends;
    int64_t *out;
} job;

static void count_pieces(int64_t begin, int64_t end, void *context) {
    const job *plan = context;
    for (int64_t piece = begin; piece < end; piece++) {
        const uint8_t *flags = plan->mask->data + piece * DP_MASK_PIECE;
        const int64_t length = dp_min_i64(plan->mask->numel - piece * DP_MASK_PIECE, DP_MASK_PIECE);
        int count = 0;
#pragma omp simd reduction(+ : count)
        for (int64_t i = 0; i < length; i++) count += flags[i] != 0;
        plan->out[piece] = count;
    }
}

static void list_pieces(int64_t begin, int64_t end, void *context) {
    const job *plan = context;
    const dp_mask mask = *plan->mask;
    int64_t *row = plan->out + (begin ? plan->ends[begin - 1] : 0) * mask.ndim;
    for (int64_t i = begin * DP_MASK_PIECE; i < dp_min_i64(end * DP_MASK_PIECE, mask.numel); i++) {
        if (!mask.data[i]) continue;
        dp_write_position(&mask, i, row);
        row += mask.ndim;
    }
}

static dp_status count(const dp_mask *mask, int64_t *counts) {
    dp_parallel_for(mask->piece_count, GRAIN, count_pieces, &(job){mask, NULL, counts});
    return DP_OK;
}

static dp_status list(const dp_mask *mask, const int64_t *ends, int64_t *rows) {
    dp_parallel_for(mask->piece_count, GRAIN, list_pieces, &(job){mask, ends, rows});
    return DP_OK;
}

dp_tensor *nonzero_cpu(const dp_tensor *self) {
    return dp_run_nonzero(self, &(dp_nonzero_kernels){count, list});
}
