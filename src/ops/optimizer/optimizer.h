/* The operators beneath the optimisers, which work on whole lists of tensors.
 *
 * Note [Tensor lists]
 * A model has hundreds of parameters, and most are too small to be worth a launch or a thread. So a
 * job cuts all its tensors into chunks, and one loop or one grid covers them. A chunk finds its
 * tensor by a binary search. */
#ifndef DP_OPS_OPTIMIZER_OPTIMIZER_H
#define DP_OPS_OPTIMIZER_OPTIMIZER_H

#include <libdispatch/kernel/tensor.h>
#include <libdispatch/optimizer.h>
#include <math.h>

enum { DP_CHUNK_LENGTH = 8192 };

/* DP_FIRST_MOMENT is also SGD's momentum buffer. */
enum { DP_GRADIENT, DP_PARAMETER, DP_FIRST_MOMENT, DP_SECOND_MOMENT, DP_LIST_OPERANDS };

/* Contiguous tensors of one size and floating dtype. Those that a job lacks are NULL. */
typedef struct dp_list_item {
    char *data[DP_LIST_OPERANDS];
    int64_t *steps; /* how many the parameter has taken */
    int64_t numel, first_chunk;
    dp_dtype dtype;
} dp_list_item;

/* There is at least one item. An empty item has one chunk, as any other short one has. */
typedef struct dp_item_list {
    dp_device device;
    const dp_list_item *items;
    int count;
    int64_t chunks;
} dp_item_list;

DP_INLINE const dp_list_item *dp_item_of_chunk(const dp_list_item *items, int count,
                                               int64_t chunk) {
    int first = 0;
    while (count > 1) {
        const int half = count / 2;
        if (items[first + half].first_chunk <= chunk) first += half;
        count -= half;
    }
    return &items[first];
}

/* 2 for Adam, 1 for SGD with momentum, and 0 for plain SGD. */
static inline int dp_moment_count(const dp_optimizer_options *options) {
    return options->algorithm != DP_SGD ? 2 : options->momentum != 0;
}

/* A loaded count may be anything. */
DP_INLINE void dp_count_step(int64_t *steps) {
    if (*steps < INT64_MAX) ++*steps;
}

/* The kernel first adds 1 to each item's steps. */
typedef struct dp_step_job {
    dp_item_list list;
    const double *lr; /* on the device, and in place of the options' */
    dp_optimizer_options options;
} dp_step_job;

/* The kernel writes the norm of all the gradients, and scales them. */
typedef struct dp_clip_job {
    dp_item_list list;
    double max_norm;
    double *partial_sums; /* room on the device for one more number than there are chunks */
    char *norm;
    dp_dtype norm_dtype;
} dp_clip_job;

/* Stores the norm. Returns the gradients' factor, and leaves it after the partial sums. */
DP_INLINE double dp_finish_norm(const dp_clip_job *job, double sum_of_squares) {
    const double norm = sqrt(sum_of_squares), factor = job->max_norm / (norm + 1e-6);
    dp_store_real(job->norm, job->norm_dtype, norm);
    return job->partial_sums[job->list.chunks] = factor > 1 ? 1 : factor;
}

#define REAL float
#define NAME(stem) stem##_f32
#define SQRT sqrtf
#include "ops/optimizer/update.inc"

#define REAL double
#define NAME(stem) stem##_f64
#define SQRT sqrt
#include "ops/optimizer/update.inc"

#endif
