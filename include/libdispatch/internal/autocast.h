/* What an entry's `autocast` field becomes. docs/autocast.md describes the policies. */
#ifndef LIBDISPATCH_INTERNAL_AUTOCAST_H
#define LIBDISPATCH_INTERNAL_AUTOCAST_H

#include <libdispatch/autocast.h>
#include <libdispatch/kernel/op.h>

DP_BEGIN_C

typedef enum dp_cast_policy {
    DP_CAST_NONE,
    DP_CAST_LOWER,
    DP_CAST_FLOAT32,
    DP_CAST_FLOAT32_RESULT,
    DP_CAST_WIDEST,
    DP_CAST_INNER,
} dp_cast_policy;

typedef struct dp_cast_policies {
    dp_cast_policy on_cpu, elsewhere;
} dp_cast_policies;

/* A kernel for DP_KEY_AUTOCAST, whose `user` is a dp_cast_policies. */
DP_API dp_boxed_kernel dp_cast_by_policy;

DP_END_C

#endif
