/* From registrations to tables. */
#ifndef DP_DISPATCH_TABLE_H
#define DP_DISPATCH_TABLE_H

#include <libdispatch/kernel/registry.h>

/* Never freed, since a table that a call is reading may point to its kernel. */
struct dp_registration {
    dp_kernel kernel; /* with no function, a fallthrough */
    dp_op *op;        /* NULL for a fallback */
    bool is_removed;
    dp_registration *older;
};

/* The operator's table, computed if need be. NULL if there is no memory for it. */
const dp_table *dp_table_of(const dp_op *op);

/* Fails a call that found no kernel for `key`, and lists the keys that have one. */
DP_COLD dp_status dp_fail_without_kernel(const dp_op *op, dp_key key);

/* The rest need DP_LOCK_REGISTRY. */

/* Where the registrations of an operator start, or with NULL the fallbacks. */
dp_registration **dp_registrations_of(dp_op *op);

/* Has the next call compute the table of an operator anew, or with NULL those of all. */
void dp_invalidate(dp_op *op);

#endif
