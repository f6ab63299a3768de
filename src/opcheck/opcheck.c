/* dp_opcheck: the same values in other settings have to give the same results. */
#include "opcheck/setting.h"

#include "base/error.h"
#include "debug/tolerances.h"
#include <inttypes.h>
#include <stdio.h>

static dp_status compare(const dp_member *found, const dp_tensor *expected, bool exactly,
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
        if (!dp_is_close(is, was, exactly ? 0 : dp_rounding_share(a->dtype), 1))
            return DP_FAIL(DP_ERROR_CHECK, "%s, %s%s is %s instead of %s", when, found->name,
                           dp_index_text(x, i).text, dp_value_text(is).text,
                           dp_value_text(was).text);
    }
    return DP_OK;
}

static dp_status compare_all(const dp_observation *seen, const dp_observation *expected,
                             const char *when) {
    if (seen->output_count != expected->output_count)
        return DP_FAIL(DP_ERROR_CHECK, "%s, it gives %d tensors instead of %d", when,
                       seen->output_count, expected->output_count);
    for (int i = 0; i < seen->outputs.count && i < expected->outputs.count; i++)
        DP_TRY(
            compare(&seen->outputs.members[i], expected->outputs.members[i].tensor, false, when));
    return DP_OK;
}

/* The failure of a call that should have worked, as a finding. */
static dp_status report_failure(const char *when) {
    if (dp_error_code() == DP_ERROR_MEMORY) return DP_ERROR_MEMORY;
    return DP_FAIL(DP_ERROR_CHECK, "%s, it fails: %s", when, dp_error_message());
}

/* Whether the schema lets them share memory: `Tensor(a)` with `Tensor(a!)`, or with `Tensor(b ->
 * *)`. */
static bool may_alias(const dp_parameter *a, const dp_parameter *b) {
    const char *first = strchr(a->type, '('), *second = strchr(b->type, '(');
    if (!first || !second) return false;
    char set[32];
    snprintf(set, sizeof set, "%.*s", (int)strcspn(first + 1, "!| )"), first + 1);
    return strstr(second, set) || strpbrk(first, "*|") || strchr(second, '*');
}

static dp_status check_apart(const dp_member *output, const dp_member *other) {
    if (output->tensor->impl->storage != other->tensor->impl->storage ||
        may_alias(output->parameter, other->parameter))
        return DP_OK;
    return DP_FAIL(DP_ERROR_CHECK,
                   "%s shares memory with %s; copy it, or declare both as Tensor(a)", output->name,
                   other->name);
}

static dp_status check_schema(const dp_trial *trial, const dp_observation *seen) {
    const dp_member *inputs = seen->inputs.members, *outputs = seen->outputs.members;
    for (int i = 0; i < seen->inputs.count; i++)
        if (!inputs[i].parameter->written)
            DP_TRY(compare(&inputs[i], trial->inputs.members[i].tensor, true,
                           "though the schema lacks a '!', after the call"));
    for (int i = 0; i < seen->output_count; i++) {
        for (int other = 0; other < seen->inputs.count; other++)
            DP_TRY(check_apart(&outputs[i], &inputs[other]));
        for (int other = 0; other < i; other++) DP_TRY(check_apart(&outputs[i], &outputs[other]));
    }
    return DP_OK;
}

static dp_status check_devices(const dp_trial *trial, const dp_observation *seen,
                               dp_device device) {
    for (int i = 0; i < seen->output_count && trial->op->devices != DP_MIXED_DEVICES; i++) {
        const dp_member *output = &seen->outputs.members[i];
        const dp_device its = output->tensor->impl->device;
        if (output->parameter->tags & (DP_SCALAR_TAGS | DP_TAG_BIT(DP_TAG_DTYPE)) ||
            dp_same_device(its, device))
            continue;
        return DP_FAIL(DP_ERROR_CHECK, "on %s, %s is on %s", dp_device_text(device).text,
                       output->name, dp_device_text(its).text);
    }
    return DP_OK;
}

/* Freed memory is reused at once, so what was left in it shows in elements that no kernel sets. */
static dp_status poison_free_memory(const dp_batch *models, bool other) {
    DP_SCOPE;
    for (int i = 0; i < models->count; i++) {
        const dp_impl *model = models->members[i].tensor->impl;
        for (int copies = 0; copies < 32; copies++)
            DP_TRY(dp_status_of(
                dp_fill_(dp_new_tensor(dp_shape_of(model), model->dtype, model->device),
                         dp_poison(model->dtype, other))));
    }
    return DP_OK;
}

static dp_status check_repeats(const dp_trial *trial, dp_setting setting,
                               const dp_observation *first) {
    static const char when[] = "on a second call (is every element set?)";
    for (int other = 0; other < 2; other++) {
        DP_SCOPE;
        DP_SCRATCH(dp_observation, seen);
        DP_TRY(poison_free_memory(&first->outputs, other));
        DP_TRY(dp_observe(trial, setting, seen) == DP_OK ? compare_all(seen, first, when)
                                                         : report_failure(when));
    }
    return DP_OK;
}

static dp_status check_arranged(const dp_trial *trial, dp_setting setting,
                                const dp_observation *expected) {
    static const char *const names[] = {
        [DP_COLUMN_MAJOR] = "transposed", [DP_WITH_GAPS] = "strided", [DP_EXPANDED] = "expanded"};
    DP_SCOPE;
    char when[128];
    snprintf(when, sizeof when, "with %s tensors on %.64s", names[setting.arrangement],
             dp_device_text(setting.device).text);
    DP_SCRATCH(dp_observation, seen);
    if (dp_observe(trial, setting, seen) == DP_OK) return compare_all(seen, expected, when);
    /* A view exists for some strides only. */
    const dp_parameter *result = trial->op->result_count ? trial->op->results : NULL;
    const bool is_view = result && !result->written && may_alias(result, result);
    return is_view && !seen->has_run ? DP_OK : report_failure(when);
}

static dp_status check_strides(const dp_trial *trial, dp_device device,
                               const dp_observation *expected) {
    DP_TRY(check_arranged(trial, (dp_setting){.device = device, .arrangement = DP_COLUMN_MAJOR},
                          expected));
    DP_TRY(check_arranged(trial, (dp_setting){.device = device, .arrangement = DP_WITH_GAPS},
                          expected));
    DP_SCOPE;
    /* These are other values than the sample's, which the operator may refuse. */
    DP_SCRATCH(dp_observation, repeated);
    dp_setting setting = {.device = device, .repeats_rows = true};
    if (dp_observe(trial, setting, repeated) != DP_OK) return DP_OK;
    setting.arrangement = DP_EXPANDED;
    return check_arranged(trial, setting, repeated);
}

/* An operator may refuse tensors that are empty, but on purpose, and alike on every device. */
static dp_status check_emptied(const dp_trial *trial, dp_setting setting) {
    DP_SCOPE;
    char when[128];
    snprintf(when, sizeof when, "with size %" PRId64 " cut to 0 on %.64s", setting.emptied,
             dp_device_text(setting.device).text);
    DP_SCRATCH(dp_observation, expected);
    DP_SCRATCH(dp_observation, seen);
    const dp_status at_home = dp_observe(
        trial, (dp_setting){.device = trial->device, .emptied = setting.emptied}, expected);
    const dp_status status = dp_observe(trial, setting, seen);
    if (status == DP_OK) return at_home == DP_OK ? compare_all(seen, expected, when) : DP_OK;
    return seen->has_run || status == DP_ERROR_BACKEND || at_home == DP_OK ? report_failure(when)
                                                                           : DP_OK;
}

static dp_status check_empty(const dp_trial *trial, dp_setting setting) {
    for (int i = 0; i < trial->inputs.count; i++) {
        const dp_impl *input = trial->inputs.members[i].tensor->impl;
        for (int dim = 0; dim < input->ndim; dim++) {
            setting.emptied = input->sizes[dim];
            DP_TRY(check_emptied(trial, setting));
        }
    }
    return DP_OK;
}

static dp_status check_on(const dp_trial *trial, dp_device device, const dp_observation *expected) {
    DP_SCOPE;
    const dp_setting setting = {.device = device};
    char when[128];
    snprintf(when, sizeof when, "on %.64s", dp_device_text(device).text);
    DP_SCRATCH(dp_observation, seen);
    const dp_status status = dp_observe(trial, setting, seen);
    const bool needs_data = status == DP_ERROR_DEVICE && device.type == DP_META;
    if (!seen->has_run && (status == DP_ERROR_UNSUPPORTED || needs_data)) return DP_OK;
    if (status != DP_OK) return report_failure(when);
    DP_TRY(check_devices(trial, seen, device));
    if (device.type != DP_META) {
        DP_TRY(check_schema(trial, seen));
        DP_TRY(check_repeats(trial, setting, seen));
    }
    DP_TRY(compare_all(seen, expected, when));
    DP_TRY(check_strides(trial, device, expected));
    return check_empty(trial, setting);
}

static dp_status check_derivatives(const dp_trial *trial, const dp_observation *seen) {
    bool has_floats = false, has_halves = false;
    for (int i = 0; i < seen->outputs.count; i++) { /* the gradients have the inputs' dtypes */
        const dp_member *output = &seen->outputs.members[i];
        if (!dp_can_have_gradient(output)) continue;
        has_floats |= i < seen->output_count && output->tensor->impl->numel > 0;
        has_halves |= dp_element_size(output->tensor->impl->dtype) == 2;
    }
    if (!trial->has_gradients || trial->op->is_constant || !has_floats) return DP_OK;
    /* A call that insists on 16 bits is too coarse for differences. */
    const dp_status status = dp_check_gradients(trial);
    return status == DP_ERROR_DTYPE && has_halves ? DP_OK : status;
}

static dp_status check_all(const dp_trial *trial) {
    DP_SCRATCH(dp_observation, expected);
    DP_TRY(dp_observe(trial, (dp_setting){.device = trial->device}, expected));
    DP_TRY(check_on(trial, trial->device, expected));
    for (dp_device_type type = DP_CPU; type <= DP_PRIVATE_USE_1; type++)
        if (type != trial->device.type && dp_device_count(type) > 0)
            DP_TRY(check_on(trial, (dp_device){type, 0}, expected));

    return check_derivatives(trial, expected);
}

dp_status dp_opcheck(const dp_op *op, const dp_value *arguments, int argument_count) {
    return dp_run_check(__func__, check_all, op, arguments, argument_count);
}
