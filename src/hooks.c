/* What the lower layers call of the higher ones; see Note [Hooks]. */
#include "base/hooks.h"

#include "debug/hooks.h"
#include "device/stream.h"
#include "dispatch/startup.h"
#include "profile/spans.h"
#include "tensor/handle.h"
#include <libdispatch/internal.h>
#include <libdispatch/libdispatch.h>

extern DP_HIDDEN dp_library dp_ops_library;

const dp_hook_table dp_hooks = {
    .end_scopes = dp_scope_end,
    .drop_own_streams = dp_drop_own_streams,
    .leave_quarantine = dp_leave_quarantine,
    .free_surplus_handles = dp_free_surplus_handles,
    .new_tensor = dp_new_tensor,
    .new_detached = dp_new_detached,
    .keep = dp_keep,
    .release = dp_release,
    .start_up = dp_apply_environment,
    .built_in_operators = &dp_ops_library,
    .clone = dp_clone,
    .to = dp_to,
    .autograd_missing = dp_autograd_missing,
    .autograd_out = dp_autograd_out,
    .load_ops = dp_load_ops,
    .note_path = dp_trace_kernel_path,
    .read_debug_settings = dp_read_debug_settings,
    .watch_work = dp_watch_work,
    .watch_kernel = dp_watch_kernel,
    .debug_fallback = dp_debug_fallback,
    .watch_failure = dp_watch_failure,
    .watch_handle = dp_watch_handle,
    .retire_handle = dp_retire_handle,
    .fail_on_tracked = dp_fail_on_tracked,
    .free_later = dp_free_later,
    .count_bytes = dp_count_bytes,
    .describe_forward_call = dp_describe_forward_call,
    .watch_gradients = dp_watch_gradients,
    .watch_backward = dp_watch_backward,
};
