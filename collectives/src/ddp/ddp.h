/* The state of DistributedDataParallel (DDP) training, which the public API calls a replica: the
 * parameters, and their places in the gradient buckets. */
#ifndef DP_COMM_DDP_DDP_H
#define DP_COMM_DDP_DDP_H

#include "ddp/reducer_thread.h"
#include <libdispatch/kernel.h>

typedef struct dp_ddp_bucket {
    dp_tensor *buffer; /* the bucket's gradients, flattened into one vector */
    dp_stream *stream; /* for its all-reduce, which overlaps backward; NULL on the CPU */
    int pending;       /* parameters that the running backward has yet to reach */
} dp_ddp_bucket;

typedef struct dp_ddp_parameter {
    dp_comm_replica *ddp;
    dp_tensor *leaf;
    int bucket;
    int64_t offset; /* in elements, within the bucket */
    bool is_hooked, is_ready;
} dp_ddp_parameter;

struct dp_comm_replica {
    dp_comm_group group;
    int rank, size;
    dp_ddp_reducer *reducer;
    int parameter_count, bucket_count;
    dp_ddp_parameter *parameters;
    dp_ddp_bucket *buckets;             /* the first bucket holds the last parameters */
    dp_stream *streams[DP_MAX_DEVICES]; /* the buckets' streams, by device index */
    int next_bucket;                    /* the next bucket to enqueue in this backward */
    bool is_running;

    /* This tensor is all-reduced after the buckets. It has a float for each parameter, which is 1
     * if the parameter has a gradient. It then has a float for each rank, which is 1 if that rank's
     * backward has failed. */
    dp_tensor *status_flags;
};

/* Returns the parameter's view of `buffer`, which has the layout of the parameter's bucket. */
static inline dp_tensor *dp_ddp_view_in(const dp_tensor *buffer,
                                        const dp_ddp_parameter *parameter) {
    return dp_view(dp_narrow(buffer, 0, parameter->offset, dp_numel(parameter->leaf)),
                   dp_sizes(parameter->leaf));
}

static inline dp_tensor *dp_ddp_bucket_view(const dp_ddp_parameter *parameter) {
    return dp_ddp_view_in(parameter->ddp->buckets[parameter->bucket].buffer, parameter);
}

#endif
