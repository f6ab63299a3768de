/* The COO and CSR data of a sparse tensor, whose storage has a dp_coo as its context; see
 * Note [Sparse tensors]. */
#ifndef DP_TENSOR_COO_H
#define DP_TENSOR_COO_H

#include <libdispatch/kernel/tensor.h>

/* A matrix in CSR format, in the dtypes that its backend multiplies with. */
typedef struct dp_csr {
    dp_tensor *starts; /* crow_indices: where each row starts, and then the number of values */
    dp_tensor *columns, *values;
} dp_csr;

typedef struct dp_coo {
    dp_tensor *indices; /* int64, sparse dimensions x count, contiguous */
    dp_tensor *values;  /* count x dense dimensions */
    bool are_sorted;    /* coalesced: the indices are in row-major order, and none repeats */
    bool are_replayed;  /* made in a capture, so each replay writes them anew */
    dp_csr *csr[2];     /* CSR of the matrix and of its transpose; NULL until a product needs it */
} dp_coo;

static inline dp_coo *dp_coo_of(const dp_tensor *sparse) {
    return sparse->impl->storage->context;
}

#endif
