/* nonzero, for any backend. A mask is split into chunks, and the nonzero elements of each chunk are
 * counted. The running sum of the counts gives the result's size, and tells each chunk where its
 * rows go. */
#ifndef DP_OPS_INDEXING_NONZERO_H
#define DP_OPS_INDEXING_NONZERO_H

#include <libdispatch/kernel/tensor.h>

DP_BEGIN_C

#define DP_NONZERO_CHUNK 1024

typedef struct dp_nonzero_mask {
    const uint8_t *data; /* contiguous, and not empty */
    int64_t numel, chunk_count;
    dp_device device;
    int ndim;
    int64_t sizes[DP_MAX_DIMS];
} dp_nonzero_mask;

/* The first pass has no `rows`, and writes each chunk's count to `counts`. In the second pass,
 * `counts` holds the running sum of those counts, so a chunk's rows start where the previous
 * chunk's rows end. */
typedef struct dp_nonzero_job {
    dp_nonzero_mask mask;
    int64_t *counts, *rows;
} dp_nonzero_job;

/* Writes an element's coordinates to `row`, given its flat index in row-major order. */
DP_INLINE void dp_unravel_flat_index(const dp_nonzero_mask *mask, int64_t element, int64_t *row) {
    for (int dim = mask->ndim - 1; dim > 0; dim--) {
        row[dim] = element % mask->sizes[dim];
        element /= mask->sizes[dim];
    }
    row[0] = element;
}

DP_END_C

#endif
