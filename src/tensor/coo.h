/* What the storage of a sparse tensor has as its context; see Note [Sparse tensors]. */
#ifndef DP_TENSOR_COO_H
#define DP_TENSOR_COO_H

#include <libdispatch/kernel/tensor.h>

/* A matrix's entries, row by row, in whatever form its backend multiplies by. */
typedef struct dp_csr {
    dp_tensor *starts; /* of each row among the entries, and then their count */
    dp_tensor *columns, *values;
} dp_csr;

typedef struct dp_coo {
    dp_tensor *indices; /* int64, sparse dimensions x count, contiguous */
    dp_tensor *values;  /* count x dense dimensions */
    bool are_sorted;    /* in row-major order, and none twice */
    bool are_replayed;  /* made in a capture, so each replay writes them anew */
    dp_csr *rows[2];    /* of the matrix and of its transpose; NULL until a product wants them */
} dp_coo;

static inline dp_coo *dp_coo_of(const dp_tensor *sparse) {
    return sparse->impl->storage->context;
}

#endif
