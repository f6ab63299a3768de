/* The job that each backend's embedding_bag kernel takes. A bag's rows are reduced in order, in the
 * compute type, as they are read. */
#ifndef DP_OPS_INDEXING_EMBEDDING_BAG_H
#define DP_OPS_INDEXING_EMBEDDING_BAG_H

#include <libdispatch/kernel/tensor.h>
#include <math.h>

DP_BEGIN_C

typedef enum dp_bag_mode { DP_BAG_SUM, DP_BAG_MEAN, DP_BAG_MAX } dp_bag_mode;

/* There is at least one bag. Only the weight has strides. The kernel checks the offsets, and the
 * indices that are in a bag. */
typedef struct dp_bag_job {
    dp_device device;
    dp_dtype dtype;
    dp_bag_mode mode;
    const char *weight;
    int64_t row_count, width, row_stride, column_stride; /* the strides are in bytes */
    const int64_t *indices, *offsets;
    int64_t index_count, offset_count, bag_count, padding_idx;
    const char *scales; /* one for each index, or NULL */
    char *output;
    int64_t *offset2bag, *bag_size;
    int64_t *max_indices; /* only for DP_BAG_MAX */
} dp_bag_job;

/* Where a bag ends among the indices. Any indices after the last bag's end are in no bag. */
DP_INLINE int64_t dp_bag_end(const dp_bag_job *job, int64_t bag) {
    return bag + 1 < job->offset_count ? job->offsets[bag + 1] : job->index_count;
}

/* Whether a later value replaces a maximum. The first NaN wins, or else the first of the greatest.
 */
#define DP_EXCEEDS(value, maximum) ((!((value) <= (maximum))) & (!isnan(maximum)))

DP_END_C

#endif
