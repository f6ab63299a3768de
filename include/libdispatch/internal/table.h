/* Dispatch tables, and the libraries of operators that the generator emits. */
#ifndef LIBDISPATCH_INTERNAL_TABLE_H
#define LIBDISPATCH_INTERNAL_TABLE_H

#include <libdispatch/kernel/op.h>

DP_BEGIN_C

/* Immutable once published, so readers take no lock. */
typedef struct dp_table {
    dp_keys mask; /* the keys that do not fall through */
    /* NULL where a call must take the boxed route; see Note [Two routes]. */
    const dp_kernel *direct[DP_KEY_COUNT];
    /* NULL too for a kernel that can be unregistered; see Note [Retired kernels]. */
    const dp_kernel *slots[DP_KEY_COUNT];
    struct dp_table *previous; /* kept, because a call may still be reading the older table */
} dp_table;

/* The table of an operator that has not been called since its kernels last changed. */
DP_API extern const dp_table dp_unresolved_table;

/* The key that a released handle carries; see Note [Quarantine]. */
#define DP_RELEASED_KEY DP_KEY_BIT(DP_KEY_CHECK_LEAKS)

/* The keys that a call carries, given its arguments' keys. The CPU key is the lowest key, so adding
 * it matters only to a call that names no device. */
static inline dp_keys dp_keys_on_thread(dp_keys keys) {
    keys |= DP_KEY_BIT(DP_KEY_CPU) | (DP_CHECK_KEYS & ~DP_RELEASED_KEY);
    return (keys | dp_this_thread.included) & ~dp_this_thread.excluded;
}

/* Note [Two routes]
 * A typed call looks its kernel up here and jumps to it. Everything else takes the boxed route,
 * which is written once for all operators: arguments that fail the quick checks, the first call
 * (which computes the table), a boxed kernel, a missing kernel, and every call while a debugging
 * tool is on. The direct route has no test for any of these but that its slot is NULL. */
static inline dp_context dp_look_up(const dp_op *op, dp_keys keys) {
    const dp_table *table = __atomic_load_n(&op->table, __ATOMIC_ACQUIRE);
    dp_context context;
    context.keys = keys & table->mask;
    context.kernel = table->direct[dp_highest_key(context.keys)];
    return context;
}

/* In place of a key set: the arguments have yet to be checked, and their keys gathered. */
#define DP_UNCHECKED DP_KEY_BIT(0)

/* Note [Aliases]
 * An alias is an operator with no code of its own. It shares the parameters of its original, and
 * has this function as its CompositeImplicitAutograd kernel, with the original as the kernel's
 * `user`. So the original's derivative, autocast policy and overrides all apply to it. */
DP_API dp_boxed_kernel dp_call_original;

/* The operators of one YAML file, sorted by name. */
typedef struct dp_library {
    int abi_version;
    const char *name; /* of the file; NULL for an operator from dp_define */
    dp_op *const *ops;
    const int *lines; /* of the entries; kept here so that moving an entry rebuilds no other */
    int op_count;

    struct dp_library *next;
    uint64_t serial; /* as in dp_kernel; 0 unless the library is registered */
    const dp_thread *registrar;
} dp_library;

/* A kernel's own code, where it is built apart from its operator, as the CUDA backend's kernels
 * are. */
typedef struct dp_body {
    const char *op_name, *name;
    dp_key key;
    dp_function *function;
    bool is_plain; /* has the operator's own signature */
} dp_body;

/* Each of these two functions does nothing when it is called again, and registers nothing if it
 * fails. Their arguments must last as long as the process. Bodies count as built-in kernels. */
DP_API dp_status dp_register_library(dp_library *library);
DP_API dp_status dp_register_bodies(int abi_version, const dp_body *bodies, int count);

/* An observer is told of each call of an operator, even a call whose arguments are refused, and
 * again of each redispatch within the call. The arguments may be too few, or unchecked. `result` is
 * the first result, or NULL after a failure. */
typedef struct dp_call_observer {
    void (*begin)(const dp_op *op);
    void (*end)(const dp_op *op, const dp_value *arguments, int count, const dp_value *result);
} dp_call_observer;

/* Sets the observer of an operator that has results. The observer cannot be removed, and the
 * operator's calls take the boxed route from then on. */
DP_API void dp_observe_calls(dp_op *op, const dp_call_observer *observer);

DP_END_C

#endif
