/* The job that each backend's fill_ kernel takes. */
#ifndef DP_OPS_COPY_FILL_H
#define DP_OPS_COPY_FILL_H

#include <libdispatch/kernel/iter.h>

/* Sets each element of the only operand, which is not empty, to the first bytes of `element`. */
typedef struct dp_fill_job {
    dp_iter iter;
    dp_number element;
} dp_fill_job;

#endif
