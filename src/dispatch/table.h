/* From registrations to tables. */
#ifndef DP_DISPATCH_TABLE_H
#define DP_DISPATCH_TABLE_H

#include <libdispatch/internal/table.h>
#include <libdispatch/kernel/registry.h>

/* See Note [Retired kernels]. */
struct dp_registration {
    dp_kernel kernel;
    dp_op *op;                 /* NULL for a fallback */
    dp_registration *older;    /* among those in force on its operator, or on a fallback's key */
    dp_registration *previous; /* among all that are in force, or in a retired batch */
    const dp_thread *registrar;
};

/* The operator's table, computed if need be. NULL if there is no memory for it. */
const dp_table *dp_table_of(const dp_op *op);

/* The next two, and dp_newest_kernel, need DP_READING_KERNELS or DP_LOCK_REGISTRY. */

/* dp_kernel_in_slot, for a caller that keeps the kernels alive itself. */
const dp_kernel *dp_find_kernel(const dp_op *op, dp_key key, const dp_kernel *above);

/* What the slot would hold without `kernel` and the kernels that take precedence over it; NULL for
 * nothing. */
const dp_kernel *dp_slot_beneath(const dp_op *op, dp_key key, const dp_kernel *kernel);

/* Whether a call with these keys would run a CompositeImplicitAutograd kernel for its backend. */
bool dp_runs_implicit_composite(const dp_op *op, dp_keys keys);

/* The newest kernel on a key or an alias itself; NULL if it has none. */
const dp_kernel *dp_newest_kernel(const dp_op *op, dp_key key);

/* The kernel that the operator's entry gives for a key, if it has been built and loaded. */
const dp_kernel *dp_built_in_kernel(const dp_op *op, dp_key key);

static inline bool dp_is_callable(const dp_kernel *kernel) {
    return kernel && (kernel->typed || kernel->boxed);
}

/* Fails a call that found no kernel for `key`, and lists the keys that have one. */
DP_COLD dp_status dp_fail_without_kernel(const dp_op *op, dp_key key);

/* The rest need DP_LOCK_REGISTRY. */

/* Where the registrations of an operator start, or with NULL the fallbacks for `key`. Readers take
 * no lock, so a link is changed by an atomic store. */
dp_registration **dp_registrations_of(dp_op *op, dp_key key);

/* Has the next call compute the table of an operator anew, or with NULL the tables of all
 * operators. */
void dp_invalidate(dp_op *op);

/* Sets the bits of dp_watching that are in `mask` to those of `tools`; see Note [Watching]. */
void dp_watch(unsigned mask, unsigned tools);

#endif
