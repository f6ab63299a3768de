/* The work that generated glue does around one operator's kernel, done for any operator: around a
 * boxed kernel, and around a kernel that was registered at run time. So no kernel can forget a
 * device guard, a scope or a version bump. */
#include "dispatch/enter.h"

#include "base/error.h"
#include "base/hooks.h"
#include "dispatch/keys.h"
#include "dispatch/results.h"
#include <libdispatch/internal/glue.h>

static bool is_on(dp_value value, dp_key key) {
    const dp_tensors tensors = dp_tensors_in(&value);
    if (value.tag == DP_TAG_DEVICE) return dp_keys_of_device(value.device) & DP_KEY_BIT(key);
    return dp_keys_of_list(tensors) & DP_KEY_BIT(key);
}

dp_status dp_enter_first_device(dp_context context, dp_device_guard *guard,
                                const dp_device_argument *arguments, int count, dp_device *device) {
    const dp_key key = dp_highest_key(context.keys);
    for (const dp_device_argument *each = arguments; each < arguments + count; each++) {
        const dp_tensors tensors = dp_tensors_in(&each->value);
        for (int i = 0; i < (dp_is_list(each->value) ? tensors.count : 1); i++) {
            const dp_device_argument item = {
                each->name, tensors.count ? dp_tensor_value(tensors.tensors[i]) : each->value};
            if (is_on(item.value, key)) return dp_enter_shared_device(guard, &item, 1, device);
        }
    }
    return DP_OK;
}

static bool is_host_scalar(const dp_parameter *parameter, dp_value value) {
    return value.tag == DP_TAG_TENSOR && !parameter->written && value.tensor->impl->ndim == 0 &&
           value.tensor->impl->device.type == DP_CPU;
}

/* Enters the device that the key came from, and brings the scalars that may be on the CPU to it. */
static dp_status enter_device(dp_device_guard *guard, const dp_op *op, dp_key key,
                              dp_value *arguments) {
    dp_device_argument placed[DP_MAX_ARGUMENTS];
    int count = 0;
    const bool moves_scalars = op->devices == DP_ONE_DEVICE_BUT_SCALARS;
    for (int i = 0; i < op->argument_count; i++) {
        if (moves_scalars && is_host_scalar(&op->arguments[i], arguments[i])) continue;
        if (op->devices == DP_MIXED_DEVICES && (count > 0 || !is_on(arguments[i], key))) continue;
        placed[count++] = (dp_device_argument){op->arguments[i].name, arguments[i]};
    }
    dp_device device;
    DP_TRY(dp_enter_shared_device(guard, placed, count, &device));
    for (int i = 0; moves_scalars && i < op->argument_count; i++) {
        if (!is_host_scalar(&op->arguments[i], arguments[i])) continue;
        arguments[i].tensor = dp_hooks.to(arguments[i].tensor, (dp_options){.device = device});
        DP_TRY(dp_status_of(arguments[i].tensor));
    }
    return DP_OK;
}

/* A result that is an argument is borrowed, whatever handle to it the kernel gave. */
static void bump_versions(const dp_op *op, dp_context context, const dp_value *arguments,
                          dp_value *results) {
    for (int i = 0; i < op->argument_count; i++) {
        if (!op->arguments[i].written) continue;
        dp_bump_versions(context, arguments[i]);
        for (int result = 0; result < op->result_count; result++)
            if (strcmp(op->results[result].type, op->arguments[i].type) == 0)
                results[result] = arguments[i];
    }
}

enum { MOST_NESTING = 100 };

bool dp_nest(dp_context context) {
    if (DP_LIKELY(dp_this_thread.nesting++ < MOST_NESTING)) return true;
    const bool is_autograd = context.kernel->key == DP_KEY_AUTOGRAD ||
                             dp_key_is_in(context.kernel->key, DP_AUTOGRAD_KEYS);
    dp_set_error(
        DP_ERROR_BACKEND, "kernels are nested %d deep; does %s lead back to its own operator%s?",
        MOST_NESTING, context.kernel->name, is_autograd ? ", for want of DP_BELOW_AUTOGRAD" : "");
    return false;
}

void dp_unnest(DP_UNUSED const bool *has_nested) {
    dp_this_thread.nesting--;
}

static dp_status run_in_scope(const dp_op *op, dp_context context, const dp_value *arguments,
                              dp_value *results) {
    const dp_kernel *kernel = context.kernel;
    for (int i = 0; i < op->result_count; i++) results[i] = DP_ABSENT;
    const uint32_t error_count = dp_this_thread.error_count;
    const dp_status status = kernel->typed ? op->unbox(context, arguments, results)
                                           : kernel->boxed(op, context, arguments, results);
    if (status != DP_OK)
        return dp_failure_since(error_count, kernel->typed ? DP_ERROR_BACKEND : status,
                                kernel->name);
    bump_versions(op, context, arguments, results);
    DP_TRY(dp_check_results(op, results, error_count));
    if (kernel->serial) dp_copy_aliases(op, arguments, results);
    return dp_escape_results(op, results);
}

static DP_NOINLINE dp_status run_on_device(const dp_op *op, dp_context context,
                                           const dp_value *arguments, dp_value *results) {
    DP_DEVICE_GUARD(guard);
    DP_SCOPE;
    dp_value moved[DP_MAX_ARGUMENTS];
    for (int i = 0; i < op->argument_count; i++) moved[i] = arguments[i];
    DP_TRY(enter_device(&guard, op, dp_highest_key(context.keys), moved));
    return run_in_scope(op, context, moved, results);
}

static dp_status run_guarded(const dp_op *op, dp_context context, const dp_value *arguments,
                             dp_value *results) {
    if (dp_is_device_kernel(context)) return run_on_device(op, context, arguments, results);
    DP_SCOPE;
    return run_in_scope(op, context, arguments, results);
}

dp_status dp_enter_kernel(const dp_op *op, dp_context context, const dp_value *arguments,
                          dp_value *results) {
    const dp_kernel *kernel = context.kernel;
    if (kernel->typed && !kernel->serial) return op->unbox(context, arguments, results);
    if (dp_key_is_in(kernel->key, DP_CHECK_KEYS) && !kernel->serial) /* not a level */
        return run_guarded(op, context, arguments, results);
    DP_NEST(has_room, context);
    return has_room ? run_guarded(op, context, arguments, results) : dp_error_code();
}
