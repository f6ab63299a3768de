#include "debug/frames.h"

#include "base/error.h"
#include "base/thread.h"
#include "debug/hooks.h"
#include "debug/nan.h"
#include "debug/trace.h"
#include "dispatch/autocast_state.h"
#include "dispatch/enter.h"
#include "profile/nvtx.h"
#include <libdispatch/internal/glue.h>

dp_frame *dp_current_frame(void) {
    return dp_is_quiet() ? NULL : dp_this_thread.frame;
}

dp_quiet dp_begin_quiet(void) {
    const dp_quiet before = {dp_is_quiet(), dp_this_thread.excluded};
    dp_this_thread.is_quiet = true;
    dp_this_thread.excluded |=
        DP_AUTOGRAD_KEYS | (DP_CHECK_KEYS & ~DP_RELEASED_KEY) | DP_MODE_KEYS | dp_autocast_keys();
    return before;
}

void dp_end_quiet(const dp_quiet *before) {
    dp_this_thread.is_quiet = before->was_quiet;
    dp_this_thread.excluded = before->excluded;
}

dp_device dp_device_of_call(const dp_op *op, dp_keys keys, const dp_value *arguments) {
    const dp_keys backend = DP_KEY_BIT(dp_highest_key(keys & DP_BACKEND_KEYS));
    for (int i = 0; i < op->argument_count; i++) {
        if (arguments[i].tag == DP_TAG_DEVICE && dp_keys_of_device(arguments[i].device) & backend)
            return arguments[i].device;
        const dp_tensors tensors = dp_tensors_in(&arguments[i]);
        for (int each = 0; each < tensors.count; each++)
            if (dp_keys_of_optional(tensors.tensors[each]) & backend)
                return tensors.tensors[each]->impl->device;
    }
    return dp_cpu();
}

/* A backend's kernel that calls its own operator, as copy_ does, has made a new call. */
static bool continues(const dp_work *work, const dp_work *outer) {
    if (!work->op || work->op != outer->op) return false;
    const dp_key key = dp_highest_key(work->context.keys),
                 outer_key = dp_highest_key(outer->context.keys);
    if (key == outer_key) return work->context.kernel != outer->context.kernel;
    return key < outer_key && outer_key >= DP_KEY_AUTOGRAD_CPU;
}

static void enter(dp_frame *frame) {
    const dp_frame *parent = frame->parent = dp_this_thread.frame;
    frame->tools = __atomic_load_n(&dp_watching, __ATOMIC_RELAXED);
    frame->depth = parent ? parent->depth + (parent->work.op != NULL) : 0;
    frame->is_continued = parent && continues(&frame->work, &parent->work);
    dp_this_thread.frame = frame;
    if (frame->tools & DP_WATCH_TRACE && frame->work.op) dp_trace_entry(frame);
    if (frame->tools & DP_WATCH_NVTX && !frame->is_continued) dp_nvtx_push(frame->work.name);
    if (frame->tools & DP_WATCH_PROFILE)
        dp_begin_work_span(&frame->span, &frame->work, frame->is_continued);
}

static void leave(dp_frame *frame) {
    if (frame->tools & DP_WATCH_PROFILE) dp_end_work_span(&frame->span);
    if (frame->tools & DP_WATCH_NVTX && !frame->is_continued) dp_nvtx_pop();
    if (*frame->path) dp_trace_path(frame);
    if (frame->suspect) dp_pass_suspect_on(frame);
    dp_this_thread.frame = frame->parent;
}

dp_status dp_watch_work(const dp_work *work, dp_status (*run)(void *), void *context) {
    if (dp_is_quiet()) return run(context);
    __attribute__((cleanup(leave))) dp_frame frame = {.work = *work};
    enter(&frame);
    return run(context);
}

dp_status dp_watch_kernel(const dp_op *op, dp_context context, const dp_value *arguments,
                          dp_value *results) {
    if (dp_is_quiet()) return dp_enter_kernel(op, context, arguments, results);
    __attribute__((cleanup(leave))) dp_frame frame = {
        .work = {.name = op->name, .op = op, .context = context, .arguments = arguments}};
    if (dp_is_device_kernel(context))
        frame.work.device = dp_device_of_call(op, context.keys, arguments);
    enter(&frame);
    return dp_enter_kernel(op, context, arguments, results);
}

/* It is called at the bottom of the stack, so it does without printf's kilobytes. */
void dp_trace_kernel_path(const char *words) {
    dp_frame *frame = dp_current_frame();
    if (!frame || !frame->work.op || strstr(frame->path, words)) return;
    char *path = frame->path;
    if (*path) strncat(path, ", ", sizeof frame->path - 1 - strlen(path));
    strncat(path, words, sizeof frame->path - 1 - strlen(path));
}
