/* The equation of an einsum. */
#ifndef DP_OPS_MATMUL_EQUATION_H
#define DP_OPS_MATMUL_EQUATION_H

#include <libdispatch/kernel/tensor.h>

/* A label is one of the letters A to Z and a to z, or one of the dimensions that an ellipsis stands
 * for. Those broadcast, so the last of them always has the last label. */
enum { DP_LETTER_COUNT = 52, DP_LABEL_COUNT = DP_LETTER_COUNT + DP_MAX_DIMS };

typedef uint64_t dp_label_set;

/* A label for each dimension of a tensor. */
typedef struct dp_subscripts {
    int count;
    uint8_t labels[DP_MAX_DIMS];
} dp_subscripts;

typedef struct dp_equation {
    dp_subscripts *operands; /* in scratch memory */
    dp_subscripts output;
    int64_t sizes[DP_LABEL_COUNT]; /* after broadcasting */
} dp_equation;

/* Fails unless `text` is an equation that fits the shapes of the tensors. */
dp_status dp_parse_equation(dp_equation *equation, const char *text, dp_tensors tensors);

static inline dp_label_set dp_label_bit(int label) {
    return UINT64_C(1) << label;
}

static inline dp_label_set dp_labels_of(const dp_subscripts *subscripts) {
    dp_label_set labels = 0;
    for (int dim = 0; dim < subscripts->count; dim++)
        labels |= dp_label_bit(subscripts->labels[dim]);
    return labels;
}

/* The first dimension that has the label, or -1. */
static inline int dp_dim_of_label(const dp_subscripts *subscripts, int label) {
    for (int dim = 0; dim < subscripts->count; dim++)
        if (subscripts->labels[dim] == label) return dim;
    return -1;
}

#endif
