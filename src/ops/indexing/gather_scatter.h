/* Reading and writing a table by index, laid out for any backend.
 *
 * Note [Lookups]
 * Every indexing operator pairs each element of `values` with an entry of a `table`: the one at the
 * same position, but along one dimension, where `index` says. A gather copies entries to values,
 * and a scatter copies or adds values to entries. Operators that take whole slices, as embedding
 * does, differ only in that their index is broadcast. So a backend needs just these three loops,
 * and moves whole rows wherever the index has a stride of 0. */
#ifndef DP_OPS_INDEXING_GATHER_SCATTER_H
#define DP_OPS_INDEXING_GATHER_SCATTER_H

#include <libdispatch/kernel/iter.h>

DP_BEGIN_C

#define DP_INDEX_DTYPES (DP_DTYPE_BIT(DP_I32) | DP_DTYPE_BIT(DP_I64))

enum { DP_OPERAND_VALUES, DP_OPERAND_INDEX, DP_OPERAND_INDEXED, DP_INDEX_OPERAND_COUNT };

typedef struct dp_index_job {
    dp_iter iter;         /* not empty; the index is int64, and the table stays at index 0 */
    int64_t size, stride; /* of the table along the indexed dimension; the stride is in bytes */
    dp_number alpha;      /* what values are scaled by as they are added, in the compute type */
    const char *op_name, *argument; /* for a fault that is reported later */
} dp_index_job;

typedef dp_status dp_index_kernel(const dp_index_job *lookup);

typedef struct dp_index_kernels {
    /* Fails unless each of the int64 indices is in range. NULL if the other kernels see to that: on
     * a bad index they then gather 0, and scatter nothing. */
    dp_status (*check)(const char *argument, const dp_tensor *index, int64_t size);
    dp_index_kernel *gather, *scatter;
    dp_index_kernel *add; /* for dtypes of 4 and 8 bytes */
} dp_index_kernels;

/* The operators, given a backend's kernels. The Meta device has NULL for those. */

DP_API dp_status dp_run_gather(dp_tensor *out, const dp_tensor *self, int64_t dim,
                               const dp_tensor *index, const dp_index_kernels *kernels);
DP_API dp_status dp_run_index_select(dp_tensor *out, const dp_tensor *self, int64_t dim,
                                     const dp_tensor *index, const dp_index_kernels *kernels);
DP_API dp_status dp_run_embedding(dp_tensor *out, const dp_tensor *weight, const dp_tensor *indices,
                                  const dp_index_kernels *kernels);
DP_API dp_tensor *dp_run_scatter(dp_tensor *self, int64_t dim, const dp_tensor *index,
                                 const dp_tensor *src, const dp_index_kernels *kernels);
DP_API dp_tensor *dp_run_scatter_add(dp_tensor *self, int64_t dim, const dp_tensor *index,
                                     const dp_tensor *src, const dp_index_kernels *kernels);
DP_API dp_tensor *dp_run_index_add(dp_tensor *self, int64_t dim, const dp_tensor *index,
                                   const dp_tensor *source, dp_scalar alpha,
                                   const dp_index_kernels *kernels);

DP_END_C

#endif
