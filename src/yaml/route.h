/* From the name of a kernel to a registration. All of this needs DP_LOCK_PLUGINS. */
#ifndef DP_YAML_ROUTE_H
#define DP_YAML_ROUTE_H

#include <libdispatch/kernel/op.h>

typedef struct dp_route {
    const dp_op *op;
    dp_key key;
    const char *name;
    /* The kernel is a plugin's boxed one, or else the one that `owner` has built in for a key. */
    dp_boxed_kernel *boxed;
    const dp_op *owner;
    dp_key owner_key;
    struct dp_route *next;
} dp_route;

/* Finds the kernel, given the first three fields. */
dp_status dp_find_route(dp_route *route);

/* Registers the kernel, unless it is the key's newest kernel already. */
dp_status dp_apply_route(const dp_route *route);

#endif
