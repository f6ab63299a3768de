#include "ops/indexing/nonzero.h"

#include "ops_kernels.h"

enum { GRAIN = DP_GRAIN / DP_NONZERO_CHUNK };

static void count_chunks(int64_t begin, int64_t end, void *context) {
    const dp_nonzero_job *job = context;
    for (int64_t chunk = begin; chunk < end; chunk++) {
        const uint8_t *flags = job->mask.data + chunk * DP_NONZERO_CHUNK;
        const int64_t length =
            dp_min_i64(job->mask.numel - chunk * DP_NONZERO_CHUNK, DP_NONZERO_CHUNK);
        int count = 0;
#pragma omp simd reduction(+ : count)
        for (int64_t i = 0; i < length; i++) count += flags[i] != 0;
        job->counts[chunk] = count;
    }
}

static void write_chunk_indices(int64_t begin, int64_t end, void *context) {
    const dp_nonzero_job *job = context;
    const dp_nonzero_mask mask = job->mask;
    int64_t *row = job->rows + (begin ? job->counts[begin - 1] : 0) * mask.ndim;
    for (int64_t i = begin * DP_NONZERO_CHUNK; i < dp_min_i64(end * DP_NONZERO_CHUNK, mask.numel);
         i++) {
        if (!mask.data[i]) continue;
        dp_unravel_flat_index(&mask, i, row);
        row += mask.ndim;
    }
}

dp_status nonzero_cpu(const dp_nonzero_job *job) {
    dp_parallel_for(job->mask.chunk_count, GRAIN, job->rows ? write_chunk_indices : count_chunks,
                    (void *)job);
    return DP_OK;
}
