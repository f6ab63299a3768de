#include "dispatch/fallbacks.h"

#include "base/hooks.h"
#include "base/watch.h"
#include "device/capture.h"
#include "dispatch/autocast_state.h"
#include "dispatch/table.h"
#include <libdispatch/autograd.h>
#include <libdispatch/internal/glue.h>

/* A view that has the key only through its base is not read-only, but a write to it while recording
 * would leave the base with a false history; see Note [Views and their base]. */
static dp_status check_target(const dp_op *op, dp_context context, const char *name,
                              const dp_impl *target) {
    if (target->keys & DP_KEY_BIT(DP_KEY_READ_ONLY))
        return DP_FAIL(DP_ERROR_ARGUMENT, "%s is read-only; write to a clone of it", name);
    /* An implicit composite writes by other calls, or, like t_, to no element at all. */
    if (!dp_grad_enabled() || !(*target->base_keys & DP_KEY_BIT(DP_KEY_READ_ONLY)) ||
        dp_runs_implicit_composite(op, context.keys))
        return DP_OK;
    return DP_FAIL(DP_ERROR_AUTOGRAD,
                   "%s is a view that was made under DP_NO_GRAD, so a write to it cannot be "
                   "recorded; make the view while recording, or write under DP_NO_GRAD too",
                   name);
}

static dp_status check_targets(const dp_op *op, dp_context context, const dp_value *arguments,
                               dp_value *results) {
    for (int i = 0; i < op->argument_count; i++) {
        const dp_tensors targets = dp_tensors_in(&arguments[i]);
        for (int each = 0; op->arguments[i].written && each < targets.count; each++)
            if (targets.tensors[each] != DP_NONE)
                DP_TRY(
                    check_target(op, context, op->arguments[i].name, targets.tensors[each]->impl));
    }
    return dp_redispatch(op, dp_keys_below(context), arguments, results);
}

static dp_status hold_for_replays(const dp_op *op, dp_context context, const dp_value *arguments,
                                  dp_value *results) {
    for (int i = 0; i < op->argument_count; i++) {
        if (arguments[i].tag == DP_TAG_DEVICE) DP_TRY(dp_check_capturable(arguments[i].device));
        const dp_tensors tensors = dp_tensors_in(&arguments[i]);
        for (int each = 0; each < tensors.count; each++)
            if (tensors.tensors[each] != DP_NONE)
                DP_TRY(dp_hold_for_replays(tensors.tensors[each], op->arguments[i].written));
    }
    return dp_redispatch(op, dp_keys_below(context), arguments, results);
}

/* Only an implicit composite's calls are the caller's own. Any other kernel has checked its dtypes,
 * and its derivative relies on them, so it must get what it asks for. */
static dp_status pause_autocast(const dp_op *op, dp_context context, const dp_value *arguments,
                                dp_value *results) {
    DP_EXCLUDE_KEYS(dp_runs_implicit_composite(op, context.keys) ? 0 : dp_autocast_keys());
    return dp_redispatch(op, dp_keys_below(context), arguments, results);
}

const dp_kernel *dp_built_in_fallback(const dp_op *op, dp_key key) {
    static const dp_kernel holding = {
        .name = "hold_for_replays", .key = DP_KEY_CAPTURE, .boxed = hold_for_replays};
    static const dp_kernel checking = {
        .name = "check_targets", .key = DP_KEY_READ_ONLY, .boxed = check_targets};
    static const dp_kernel passing = {.name = "fallthrough", .key = DP_KEY_READ_ONLY};
    static const dp_kernel pausing = {
        .name = "pause_autocast", .key = DP_KEY_AUTOCAST, .boxed = pause_autocast};
    if (key == DP_KEY_AUTOCAST) return dp_built_in_kernel(op, key) ? NULL : &pausing;
    if (key != DP_KEY_READ_ONLY)
        return key == DP_KEY_CAPTURE ? &holding : dp_hooks.debug_fallback(key);
    for (int i = 0; i < op->argument_count; i++)
        if (op->arguments[i].written) return &checking;
    return &passing;
}
