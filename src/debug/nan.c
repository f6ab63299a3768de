/* DP_CHECK_NAN.
 *
 * A composite or a derivative may make a NaN and then mask it. So the call that makes one is at
 * first only a suspect. Each call or node around it clears the suspect if its own results have no
 * NaN, and a suspect that is left at the outermost is the finding. */
#include "debug/nan.h"

#include "autograd/node.h"
#include "debug/checks.h"
#include "debug/hooks.h"
#include "ops/sparse/sparse.h"
#include <libdispatch/internal/glue.h>
#include <libdispatch/libdispatch.h>
#include <math.h>
#include <stdlib.h>

static DP_NOINLINE dp_status scan_tensor(const dp_tensor *tensor, bool *found) {
    if (!dp_is_tensor(tensor)) return DP_OK;
    if (dp_is_sparse(tensor->impl)) tensor = dp_coo_values(tensor);
    const dp_impl *impl = tensor->impl;
    if (!dp_is_floating(impl->dtype) || !impl->numel || dp_has_no_values(impl->device))
        return DP_OK;
    DP_QUIETLY;
    DP_SCOPE;
    dp_saved_error before;
    dp_save_error(&before);
    /* Another backend may have little more than a copy. On the CPU, a plain layout spares isnan its
     * buffers, on a stack that is at its deepest here. */
    if (impl->device.type != DP_CUDA) {
        tensor = dp_contiguous(dp_to(tensor, (dp_options){.device = dp_cpu()}));
        tensor = dp_to(tensor, (dp_options){.dtype = dp_compute_dtype(impl->dtype)});
    }
    double any = 0;
    DP_TRY(dp_skip_if_unsupported(DP_CHECK_NAN, dp_item(dp_any(dp_isnan(tensor)), &any), &before));
    *found = any != 0;
    return DP_OK;
}

/* Sets `found` if the value has a NaN, and otherwise leaves it. */
static dp_status scan(dp_value value, bool *found) {
    *found |= value.tag == DP_TAG_FLOAT && isnan(value.real);
    for (int i = 0; value.tag == DP_TAG_SCALARS && i < value.count; i++)
        DP_TRY(scan(value.scalars[i], found));
    const dp_tensors tensors = dp_tensors_in(&value);
    for (int i = 0; i < tensors.count && !*found; i++)
        DP_TRY(scan_tensor(tensors.tensors[i], found));
    return DP_OK;
}

static dp_status scan_inputs(const dp_op *op, const dp_value *arguments, bool *found) {
    for (int i = 0; i < op->argument_count; i++)
        if (!(op->arguments[i].written && op->arguments[i].keyword)) /* an out is not read */
            DP_TRY(scan(arguments[i], found));
    return DP_OK;
}

static dp_status scan_outputs(const dp_op *op, const dp_value *arguments, const dp_value *results,
                              bool *found) {
    for (int i = 0; i < op->result_count; i++)
        if (!op->results[i].written) DP_TRY(scan(results[i], found));
    for (int i = 0; i < op->argument_count; i++)
        if (op->arguments[i].written) DP_TRY(scan(arguments[i], found));
    return DP_OK;
}

/* A view computes nothing, and a scan would cost it as much as its whole base. */
static bool is_view(const dp_op *op) {
    return op->result_count == 1 && !op->results->written && strchr(op->results->type, '(');
}

static void clear_suspect(dp_frame *frame) {
    free(frame->suspect);
    frame->suspect = NULL;
}

static DP_NOINLINE void set_suspect(dp_frame *frame) {
    const dp_work *work = &frame->work;
    dp_report finding = {""};
    if (work->op) dp_describe_call(&finding, work->op, work->arguments);
    else DP_APPEND(&finding, "%s", work->name);
    DP_APPEND(&finding, " made a NaN from inputs without one");
    if (work->node && work->node->origin)
        DP_APPEND(&finding, "\n  as the backward of %s", work->node->origin);
    dp_describe_callers(&finding, frame);
    frame->suspect = strdup(finding.text);
    if (!frame->suspect) dp_report_finding(DP_CHECK_NAN, &finding);
}

static void update_suspect(dp_frame *frame, bool has_made_nan) {
    if (!has_made_nan) clear_suspect(frame);
    else if (!frame->suspect) set_suspect(frame);
}

dp_status dp_debug_nan_fallback(const dp_op *op, dp_context context, const dp_value *arguments,
                                dp_value *results) {
    dp_frame *frame = dp_current_frame();
    if (!frame || dp_finding(DP_CHECK_NAN) || is_view(op) || dp_returns_uninitialized(op))
        return dp_redispatch_below(op, context, arguments, results);
    bool went_in = false, came_out = false;
    DP_TRY(scan_inputs(op, arguments, &went_in));
    dp_status status = dp_redispatch_below(op, context, arguments, results);
    if (status == DP_OK && !went_in) status = scan_outputs(op, arguments, results, &came_out);
    update_suspect(frame, came_out);
    return status;
}

dp_status dp_detect_nan_in_node(dp_frame *frame, const dp_tensor *const *given,
                                const dp_tensor *const *made) {
    const dp_node *node = frame->work.node;
    if (dp_finding(DP_CHECK_NAN)) return DP_OK;
    bool went_in = false, came_out = false;
    DP_TRY(scan(dp_tensor_list(made, node->edge_count), &came_out));
    if (came_out && !frame->suspect) { /* it has computed without operators, or was given a NaN */
        DP_TRY(scan(dp_tensor_list(given, node->type->result_count), &went_in));
        for (int i = 0; i < node->type->saved_count; i++)
            DP_TRY(scan(node->saved[i].value, &went_in));
    }
    update_suspect(frame, came_out && !went_in);
    return DP_OK;
}

void dp_pass_suspect_on(dp_frame *frame) {
    if (frame->parent && !frame->parent->suspect) {
        frame->parent->suspect = frame->suspect;
        frame->suspect = NULL;
    } else if (!frame->parent) {
        dp_report finding = {""};
        DP_APPEND(&finding, "%s", frame->suspect);
        dp_report_finding(DP_CHECK_NAN, &finding);
    }
    clear_suspect(frame);
}

char *dp_describe_forward_call(void) {
    const dp_frame *frame = dp_current_frame(), *outermost = frame;
    if (!frame || !frame->work.op) return NULL;
    while (outermost->parent && outermost->parent->work.op) outermost = outermost->parent;
    dp_report call = {""};
    dp_describe_call(&call, frame->work.op, frame->work.arguments);
    if (outermost->work.op != frame->work.op) DP_APPEND(&call, " in %s", outermost->work.name);
    dp_describe_address(&call, dp_find_call_site().caller);
    return strdup(call.text);
}
