#ifndef DP_DISPATCH_ARGUMENTS_H
#define DP_DISPATCH_ARGUMENTS_H

#include <libdispatch/kernel/op.h>
#include <libdispatch/tensor.h>

/* Every argument of a schema, as kernels take them. */
typedef struct dp_arguments {
    dp_keys keys; /* that they carry */
    dp_value values[DP_MAX_ARGUMENTS];
    int64_t repeated[DP_MAX_ARGUMENTS][DP_MAX_DIMS]; /* for an int that stands for a list */
} dp_arguments;

/* Checks what a caller gave against the schema, and fills in the defaults. */
dp_status dp_check_arguments(const dp_op *op, const dp_value *given, int count,
                             dp_arguments *checked);

#endif
