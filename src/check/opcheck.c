/* dp_opcheck: the same values in other settings have to give the same results. */
#include "check/setting.h"

#include "core/error.h"
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Relative and absolute. Another device or layout may add in another order. */
static const double TOLERANCES[] = {
    [DP_F16] = 1e-2, [DP_BF16] = 5e-2, [DP_F32] = 1e-4, [DP_F64] = 1e-10};

static bool is_close(dp_scalar found, dp_scalar expected, double tolerance) {
    if (found.tag != DP_TAG_FLOAT) return found.integer == expected.integer;
    if (isnan(expected.real)) return isnan(found.real);
    if (isinf(expected.real)) return found.real == expected.real;
    return fabs(found.real - expected.real) <= tolerance * (1 + fabs(expected.real));
}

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
        if (!is_close(is, was, exactly ? 0 : TOLERANCES[a->dtype]))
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

static bool may_alias(const dp_parameter *parameter) {
    return strchr(parameter->type, '(') != NULL;
}

static dp_status check_schema(const dp_trial *trial, const dp_observation *seen) {
    for (int i = 0; i < seen->inputs.count; i++) {
        const dp_member *input = &seen->inputs.members[i];
        if (!input->parameter->written)
            DP_TRY(compare(input, trial->inputs.members[i].tensor, true,
                           "though the schema lacks a '!', after the call"));
        for (int each = 0; each < seen->output_count; each++) {
            const dp_member *output = &seen->outputs.members[each];
            if (output->tensor->impl->storage == input->tensor->impl->storage &&
                !may_alias(output->parameter))
                return DP_FAIL(DP_ERROR_CHECK,
                               "%s shares memory with %s; copy it, or declare both as Tensor(a)",
                               output->name, input->name);
        }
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
        dp_observation seen;
        DP_TRY(poison_free_memory(&first->outputs, other));
        DP_TRY(dp_observe(trial, setting, &seen) == DP_OK ? compare_all(&seen, first, when)
                                                          : report_failure(when));
    }
    return DP_OK;
}

static dp_status check_strided(const dp_trial *trial, dp_setting setting,
                               const dp_observation *expected) {
    /* A view exists for some strides only. */
    const bool may_refuse = trial->op->result_count > 0 && may_alias(trial->op->results) &&
                            !trial->op->results->written;
    for (setting.arrangement = DP_COLUMN_MAJOR; setting.arrangement <= DP_WITH_GAPS;
         setting.arrangement++) {
        DP_SCOPE;
        char when[128];
        snprintf(when, sizeof when, "with %s tensors on %.64s",
                 setting.arrangement == DP_WITH_GAPS ? "strided" : "transposed",
                 dp_device_text(setting.device).text);
        dp_observation seen;
        if (dp_observe(trial, setting, &seen) == DP_OK) DP_TRY(compare_all(&seen, expected, when));
        else if (seen.has_run || !may_refuse) return report_failure(when);
    }
    return DP_OK;
}

/* An operator may refuse tensors that are empty, but on purpose, and alike on every device. */
static dp_status check_emptied(const dp_trial *trial, dp_setting setting) {
    DP_SCOPE;
    char when[128];
    snprintf(when, sizeof when, "with size %" PRId64 " cut to 0 on %.64s", setting.emptied,
             dp_device_text(setting.device).text);
    dp_observation expected, seen;
    const dp_status at_home =
        dp_observe(trial, (dp_setting){trial->device, DP_ROW_MAJOR, setting.emptied}, &expected);
    const dp_status status = dp_observe(trial, setting, &seen);
    if (status == DP_OK) return at_home == DP_OK ? compare_all(&seen, &expected, when) : DP_OK;
    return seen.has_run || status == DP_ERROR_BACKEND || at_home == DP_OK ? report_failure(when)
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
    dp_observation seen;
    const dp_status status = dp_observe(trial, setting, &seen);
    const bool needs_data = status == DP_ERROR_DEVICE && device.type == DP_META;
    if (!seen.has_run && (status == DP_ERROR_UNSUPPORTED || needs_data)) return DP_OK;
    if (status != DP_OK) return report_failure(when);
    if (device.type != DP_META) {
        DP_TRY(check_schema(trial, &seen));
        DP_TRY(check_repeats(trial, setting, &seen));
    }
    DP_TRY(compare_all(&seen, expected, when));
    DP_TRY(check_strided(trial, setting, expected));
    return check_empty(trial, setting);
}

static dp_status check_all(const dp_trial *trial) {
    dp_observation expected;
    DP_TRY(dp_observe(trial, (dp_setting){.device = trial->device}, &expected));
    DP_TRY(check_on(trial, trial->device, &expected));
    for (dp_device_type type = DP_CPU; type <= DP_PRIVATE_USE_1; type++)
        if (type != trial->device.type && dp_device_count(type) > 0)
            DP_TRY(check_on(trial, (dp_device){type, 0}, &expected));

    bool has_derivatives = false;
    for (int i = 0; i < expected.output_count; i++) {
        const dp_impl *output = expected.outputs.members[i].tensor->impl;
        has_derivatives |=
            trial->has_gradients && dp_is_floating(output->dtype) && output->numel > 0;
    }
    return has_derivatives ? dp_check_gradients(trial) : DP_OK;
}

dp_status dp_opcheck(const dp_op *op, const dp_value *arguments, int argument_count) {
    return dp_run_check(__func__, check_all, op, arguments, argument_count);
}
