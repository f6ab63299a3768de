/* A replica's parameters, and their places in its buckets. */
#ifndef DP_COMM_REPLICA_H
#define DP_COMM_REPLICA_H

#include "courier.h"
#include <libdispatch/kernel.h>

typedef struct dp_comm_bucket {
    dp_tensor *elements; /* a vector */
    dp_stream *stream;   /* on which a GPU averages it, beside backward; NULL on the CPU */
    int missing;         /* parameters that the running backward has yet to reach */
} dp_comm_bucket;

typedef struct dp_comm_parameter {
    dp_comm_replica *replica;
    dp_tensor *leaf;
    int bucket;
    int64_t offset; /* in its bucket */
    bool is_hooked, is_reached;
} dp_comm_parameter;

struct dp_comm_replica {
    dp_comm_group group;
    int rank, size;
    dp_comm_courier *courier;
    int parameter_count, bucket_count;
    dp_comm_parameter *parameters;
    dp_comm_bucket *buckets;            /* the last parameters are in the first */
    dp_stream *streams[DP_MAX_DEVICES]; /* of the buckets */
    int sent;                           /* of the buckets, in the running backward */
    bool is_running;

    /* Follows the buckets. It has a float for each parameter, which is 1 if that has a gradient,
     * and then one for each rank, which is 1 if its backward has failed. */
    dp_tensor *report;
};

/* The parameter's part of `elements`, which is laid out as its bucket is. */
static inline dp_tensor *dp_comm_part_of(const dp_tensor *elements,
                                         const dp_comm_parameter *parameter) {
    return dp_view(dp_narrow(elements, 0, parameter->offset, dp_numel(parameter->leaf)),
                   dp_sizes(parameter->leaf));
}

static inline dp_tensor *dp_comm_slot_of(const dp_comm_parameter *parameter) {
    return dp_comm_part_of(parameter->replica->buckets[parameter->bucket].elements, parameter);
}

#endif
