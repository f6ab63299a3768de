/* dp_opcheck: the same values in other layouts and on other devices have to give the same
 * results. */
#include "opcheck/layout.h"

#include "base/error.h"
#include "debug/tolerances.h"
#include <inttypes.h>
#include <stdio.h>

static dp_status compare(const dp_named_tensor *found, const dp_tensor *expected, bool exactly,
                         const char *when) {
    const dp_impl *a = found->tensor->impl, *b = expected->impl;
    if (a->dtype != b->dtype || !dp_same_shape(a, b))
        return DP_FAIL(DP_ERROR_CHECK, "%s, %s is %s of shape %s instead of %s of shape %s", when,
                       found->name, dp_dtype_name(a->dtype), DP_SHAPE(found->tensor),
                       dp_dtype_name(b->dtype), DP_SHAPE(expected));
    if (a->device.type == DP_META) return DP_OK;

    DP_SCOPE;
    DP_NO_GRAD;
    const dp_options on_cpu = {.device = dp_cpu()};
    const dp_tensor *x = dp_contiguous(dp_to(found->tensor, on_cpu)),
                    *y = dp_contiguous(dp_to(expected, on_cpu));
    if (!x || !y) return dp_status_of(NULL);
    for (int64_t i = 0, size = dp_element_size(a->dtype); i < a->numel; i++) {
        const dp_scalar is = dp_load_scalar(x->impl->data + i * size, a->dtype);
        const dp_scalar was = dp_load_scalar(y->impl->data + i * size, a->dtype);
        if (!dp_is_close(is, was, exactly ? 0 : dp_default_rtol(a->dtype), 1))
            return DP_FAIL(DP_ERROR_CHECK, "%s, %s%s is %s instead of %s", when, found->name,
                           dp_index_text(x, i).text, dp_value_text(is).text,
                           dp_value_text(was).text);
    }
    return DP_OK;
}

static dp_status compare_all(const dp_sample_run *seen, const dp_sample_run *expected,
                             const char *when) {
    if (seen->output_count != expected->output_count)
        return DP_FAIL(DP_ERROR_CHECK, "%s, it gives %d tensors instead of %d", when,
                       seen->output_count, expected->output_count);
    for (int i = 0; i < seen->outputs.count && i < expected->outputs.count; i++)
        DP_TRY(compare(&seen->outputs.items[i], expected->outputs.items[i].tensor, false, when));
    return DP_OK;
}

/* The failure of a call that should have worked, as a finding. */
static dp_status report_failure(const char *when) {
    if (dp_error_code() == DP_ERROR_MEMORY) return DP_ERROR_MEMORY;
    return DP_FAIL(DP_ERROR_CHECK, "%s, it fails: %s", when, dp_error_message());
}

/* Whether the schema lets the two parameters share memory. `Tensor(a)` may share memory with
 * `Tensor(a!)`, and with `Tensor(b -> *)`. */
static bool may_alias(const dp_parameter *a, const dp_parameter *b) {
    const char *first = strchr(a->type, '('), *second = strchr(b->type, '(');
    if (!first || !second) return false;
    char set[32];
    snprintf(set, sizeof set, "%.*s", (int)strcspn(first + 1, "!| )"), first + 1);
    return strstr(second, set) || strpbrk(first, "*|") || strchr(second, '*');
}

static dp_status check_apart(const dp_named_tensor *output, const dp_named_tensor *other) {
    if (output->tensor->impl->storage != other->tensor->impl->storage ||
        may_alias(output->parameter, other->parameter))
        return DP_OK;
    return DP_FAIL(DP_ERROR_CHECK,
                   "%s shares memory with %s; copy it, or declare both as Tensor(a)", output->name,
                   other->name);
}

static dp_status check_schema(const dp_sample *sample, const dp_sample_run *seen) {
    const dp_named_tensor *inputs = seen->inputs.items, *outputs = seen->outputs.items;
    for (int i = 0; i < seen->inputs.count; i++)
        if (!inputs[i].parameter->written)
            DP_TRY(compare(&inputs[i], sample->inputs.items[i].tensor, true,
                           "though the schema lacks a '!', after the call"));
    for (int i = 0; i < seen->output_count; i++) {
        for (int other = 0; other < seen->inputs.count; other++)
            DP_TRY(check_apart(&outputs[i], &inputs[other]));
        for (int other = 0; other < i; other++) DP_TRY(check_apart(&outputs[i], &outputs[other]));
    }
    return DP_OK;
}

static dp_status check_devices(const dp_sample *sample, const dp_sample_run *seen,
                               dp_device device) {
    for (int i = 0; i < seen->output_count && sample->op->devices != DP_MIXED_DEVICES; i++) {
        const dp_named_tensor *output = &seen->outputs.items[i];
        const dp_device its = output->tensor->impl->device;
        if (!(output->parameter->tags & (DP_TAG_BIT(DP_TAG_TENSOR) | DP_TAG_BIT(DP_TAG_TENSORS))) ||
            dp_same_device(its, device))
            continue;
        return DP_FAIL(DP_ERROR_CHECK, "on %s, %s is on %s", dp_device_text(device).text,
                       output->name, dp_device_text(its).text);
    }
    return DP_OK;
}

/* Freed memory is reused at once, so what was left in it shows in elements that no kernel sets. */
static dp_status poison_free_memory(const dp_named_tensors *models, bool other) {
    DP_SCOPE;
    for (int i = 0; i < models->count; i++) {
        const dp_impl *model = models->items[i].tensor->impl;
        for (int copies = 0; copies < 32; copies++)
            DP_TRY(dp_status_of(
                dp_fill_(dp_new_tensor(dp_shape_of(model), model->dtype, model->device),
                         dp_poison(model->dtype, other))));
    }
    return DP_OK;
}

static dp_status check_repeats(const dp_sample *sample, dp_sample_layout layout,
                               const dp_sample_run *first) {
    static const char when[] = "on a second call (is every element set?)";
    for (int other = 0; other < 2; other++) {
        DP_SCOPE;
        DP_SCRATCH(dp_sample_run, seen);
        DP_TRY(poison_free_memory(&first->outputs, other));
        DP_TRY(dp_run_in_layout(sample, layout, seen) == DP_OK ? compare_all(seen, first, when)
                                                               : report_failure(when));
    }
    return DP_OK;
}

static dp_status check_layout(const dp_sample *sample, dp_sample_layout layout,
                              const dp_sample_run *expected) {
    static const char *const names[] = {
        [DP_COLUMN_MAJOR] = "transposed", [DP_WITH_GAPS] = "strided", [DP_EXPANDED] = "expanded"};
    DP_SCOPE;
    char when[128];
    snprintf(when, sizeof when, "with %s tensors on %.64s", names[layout.stride_pattern],
             dp_device_text(layout.device).text);
    DP_SCRATCH(dp_sample_run, seen);
    if (dp_run_in_layout(sample, layout, seen) == DP_OK) return compare_all(seen, expected, when);
    /* A view exists for some strides only. */
    const dp_parameter *result = sample->op->result_count ? sample->op->results : NULL;
    const bool is_view = result && !result->written && may_alias(result, result);
    return is_view && !seen->has_run ? DP_OK : report_failure(when);
}

static dp_status check_strides(const dp_sample *sample, dp_device device,
                               const dp_sample_run *expected) {
    DP_TRY(check_layout(
        sample, (dp_sample_layout){.device = device, .stride_pattern = DP_COLUMN_MAJOR}, expected));
    DP_TRY(check_layout(
        sample, (dp_sample_layout){.device = device, .stride_pattern = DP_WITH_GAPS}, expected));
    DP_SCOPE;
    /* These are other values than the sample's, which the operator may refuse. */
    DP_SCRATCH(dp_sample_run, repeated);
    dp_sample_layout layout = {.device = device, .repeats_rows = true};
    if (dp_run_in_layout(sample, layout, repeated) != DP_OK) return DP_OK;
    layout.stride_pattern = DP_EXPANDED;
    return check_layout(sample, layout, repeated);
}

/* An operator may refuse tensors that are empty, but on purpose, and alike on every device. */
static dp_status check_emptied(const dp_sample *sample, dp_sample_layout layout) {
    DP_SCOPE;
    char when[128];
    snprintf(when, sizeof when, "with size %" PRId64 " cut to 0 on %.64s", layout.emptied,
             dp_device_text(layout.device).text);
    DP_SCRATCH(dp_sample_run, expected);
    DP_SCRATCH(dp_sample_run, seen);
    const dp_status at_home = dp_run_in_layout(
        sample, (dp_sample_layout){.device = sample->device, .emptied = layout.emptied}, expected);
    const dp_status status = dp_run_in_layout(sample, layout, seen);
    if (status == DP_OK) return at_home == DP_OK ? compare_all(seen, expected, when) : DP_OK;
    return seen->has_run || status == DP_ERROR_BACKEND || at_home == DP_OK ? report_failure(when)
                                                                           : DP_OK;
}

static dp_status check_empty(const dp_sample *sample, dp_sample_layout layout) {
    for (int i = 0; i < sample->inputs.count; i++) {
        const dp_impl *input = sample->inputs.items[i].tensor->impl;
        for (int dim = 0; dim < input->ndim; dim++) {
            layout.emptied = input->sizes[dim];
            DP_TRY(check_emptied(sample, layout));
        }
    }
    return DP_OK;
}

static dp_status check_on(const dp_sample *sample, dp_device device,
                          const dp_sample_run *expected) {
    DP_SCOPE;
    const dp_sample_layout layout = {.device = device};
    char when[128];
    snprintf(when, sizeof when, "on %.64s", dp_device_text(device).text);
    DP_SCRATCH(dp_sample_run, seen);
    const dp_status status = dp_run_in_layout(sample, layout, seen);
    const bool needs_data = status == DP_ERROR_DEVICE && device.type == DP_META;
    if (!seen->has_run && (status == DP_ERROR_UNSUPPORTED || needs_data)) return DP_OK;
    if (status != DP_OK) return report_failure(when);
    DP_TRY(check_devices(sample, seen, device));
    if (device.type != DP_META) {
        DP_TRY(check_schema(sample, seen));
        DP_TRY(check_repeats(sample, layout, seen));
    }
    DP_TRY(compare_all(seen, expected, when));
    DP_TRY(check_strides(sample, device, expected));
    return check_empty(sample, layout);
}

static dp_status check_derivatives(const dp_sample *sample, const dp_sample_run *seen) {
    bool has_floats = false, has_halves = false;
    for (int i = 0; i < seen->outputs.count; i++) { /* the gradients have the inputs' dtypes */
        const dp_named_tensor *output = &seen->outputs.items[i];
        if (!dp_can_have_gradient(output)) continue;
        has_floats |= i < seen->output_count && output->tensor->impl->numel > 0;
        has_halves |= dp_element_size(output->tensor->impl->dtype) == 2;
    }
    if (!sample->has_gradients || sample->op->is_constant || !has_floats) return DP_OK;
    /* A call that insists on 16 bits is too coarse for differences. */
    const dp_status status = dp_gradcheck_sample(sample);
    return status == DP_ERROR_DTYPE && has_halves ? DP_OK : status;
}

static dp_status check_all(const dp_sample *sample) {
    DP_SCRATCH(dp_sample_run, expected);
    DP_TRY(dp_run_in_layout(sample, (dp_sample_layout){.device = sample->device}, expected));
    DP_TRY(check_on(sample, sample->device, expected));
    for (dp_device_type type = DP_CPU; type <= DP_PRIVATE_USE_1; type++)
        if (type != sample->device.type && dp_device_count(type) > 0)
            DP_TRY(check_on(sample, (dp_device){type, 0}, expected));

    return check_derivatives(sample, expected);
}

dp_status dp_opcheck(const dp_op *op, const dp_value *arguments, int argument_count) {
    return dp_run_opcheck(__func__, check_all, op, arguments, argument_count);
}
