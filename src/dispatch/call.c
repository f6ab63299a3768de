/* The boxed route; see Note [Two routes]. */
#include "base/error.h"
#include "base/hooks.h"
#include "dispatch/arguments.h"
#include "dispatch/enter.h"
#include "dispatch/observer.h"
#include "dispatch/results.h"
#include "dispatch/retire.h"
#include "dispatch/table.h"
#include <libdispatch/internal/glue.h>

/* These have nothing to do in a call on the CPU, but take its time and its stack. */
#define DEVICE_CHECK_KEYS (DP_KEY_BIT(DP_KEY_CHECK_SYNC) | DP_KEY_BIT(DP_KEY_CHECK_CPU))

static dp_status run(const dp_op *op, dp_context context, const dp_value *arguments,
                     dp_value *results) {
    if (!context.kernel) return dp_fail_without_kernel(op, dp_highest_key(context.keys));
    if (dp_is_watching(DP_WATCH_CALLS))
        return dp_hooks.watch_kernel(op, context, arguments, results);
    return dp_enter_kernel(op, context, arguments, results);
}

/* Searches for the kernel of a slot that the table leaves open, and holds it while it runs; see
 * Note [Retired kernels]. Sets `falls_through` if it has been unregistered in favour of a
 * fallthrough. */
static dp_status run_registered(const dp_op *op, dp_keys keys, const dp_value *arguments,
                                dp_value *results, bool *falls_through) {
    DP_READING_KERNELS;
    const dp_context context = {dp_find_kernel(op, dp_highest_key(keys), NULL), keys};
    *falls_through = context.kernel && !dp_is_callable(context.kernel);
    return *falls_through ? DP_OK : run(op, context, arguments, results);
}

static dp_status dispatch(const dp_op *op, dp_keys keys, const dp_value *arguments,
                          dp_value *results) {
    const dp_table *table = dp_table_of(op);
    DP_TRY(dp_status_of(table));
    if (dp_is_cpu_call((dp_context){NULL, keys})) keys &= ~DEVICE_CHECK_KEYS;
    for (keys &= table->mask; keys; keys &= ~DP_KEY_BIT(dp_highest_key(keys))) {
        const dp_key key = dp_highest_key(keys);
        const dp_context context = {table->slots[key], keys};
        if (DP_LIKELY(table->direct[key])) return op->unbox(context, arguments, results);
        if (context.kernel) return run(op, context, arguments, results);
        bool falls_through;
        const dp_status status = run_registered(op, keys, arguments, results, &falls_through);
        if (!falls_through) return status;
    }
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "there is no key left to redispatch to");
}

dp_status dp_redispatch(const dp_op *op, dp_keys keys, const dp_value *arguments,
                        dp_value *results) {
    if (keys & (DP_UNCHECKED | DP_RELEASED_KEY))
        return dp_call(op, arguments, op->argument_count, results, op->result_count);
    DP_OBSERVED(op, arguments, op->argument_count, results);
    if (dispatch(op, keys, arguments, results) == DP_OK) return DP_OK;
    return dp_clear_results(dp_annotate_error(op->name), results, op->result_count);
}

static dp_status check_room(const dp_op *op, const dp_value *results, int count) {
    if (!op) return dp_fail_on_null("dp_call", "op");
    if (!results) count = 0;
    if (count >= op->result_count) return DP_OK;
    return dp_fail_in(op->name, DP_ERROR_ARGUMENT, "there is room for %d results, but it has %d",
                      count, op->result_count);
}

DP_NOINLINE dp_status dp_call(const dp_op *op, const dp_value *arguments, int argument_count,
                              dp_value *results, int result_count) {
    DP_OBSERVED(op, arguments, argument_count, result_count > 0 ? results : NULL);
    dp_arguments checked;
    dp_status status = check_room(op, results, result_count);
    if (status == DP_OK) status = dp_check_arguments(op, arguments, argument_count, &checked);
    if (status != DP_OK) return dp_clear_results(status, results, result_count);
    if (dispatch(op, dp_keys_on_thread(checked.keys), checked.values, results) == DP_OK)
        return DP_OK;
    return dp_clear_results(dp_annotate_error(op->name), results, result_count);
}

dp_status dp_call_original(const dp_op *op, dp_context context, const dp_value *arguments,
                           dp_value *results) {
    return dp_call(context.kernel->user, arguments, op->argument_count, results, op->result_count);
}

static dp_status dispatch_beneath(const dp_op *op, dp_context context, const dp_arguments *checked,
                                  dp_value *results) {
    /* The arguments may now be on another device or, above autograd, need other gradients. */
    const dp_key key = dp_highest_key(context.keys);
    const dp_keys theirs = DP_BACKEND_KEYS | (key >= DP_KEY_AUTOCAST ? DP_AUTOGRAD_KEYS : 0) |
                           (key > DP_KEY_READ_ONLY ? DP_KEY_BIT(DP_KEY_READ_ONLY) : 0);
    const dp_keys keys = (context.keys & ~theirs) | (dp_keys_on_thread(checked->keys) & theirs);
    if (dp_highest_key(keys) != key) return dispatch(op, keys, checked->values, results);
    DP_READING_KERNELS;
    context = (dp_context){dp_slot_beneath(op, key, context.kernel), keys};
    if (dp_is_callable(context.kernel) || DP_KEY_BIT(key) & DP_BACKEND_KEYS)
        return run(op, context, checked->values, results);
    return dispatch(op, dp_keys_below(context), checked->values, results);
}

dp_status dp_call_beneath(const dp_op *op, dp_context context, const dp_value *arguments,
                          dp_value *results) {
    if (!op) return dp_fail_on_null(__func__, "op");
    dp_arguments checked;
    dp_status status = dp_check_arguments(op, arguments, op->argument_count, &checked);
    if (status == DP_OK)
        status = dp_status_from(op->name, dispatch_beneath(op, context, &checked, results));
    return status == DP_OK ? DP_OK : dp_clear_results(status, results, op->result_count);
}
