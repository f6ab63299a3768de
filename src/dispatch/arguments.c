/* Boxed arguments against a schema. Typed calls come here too, once a quick check has failed. */
#include "dispatch/arguments.h"

#include "base/error.h"
#include "tensor/handle.h"
#include <libdispatch/internal/glue.h>

static bool is_well_formed(const dp_parameter *parameter, dp_value value) {
    switch (value.tag) {
    case DP_TAG_INTS: return dp_is_ints(value);
    case DP_TAG_TENSOR: return dp_is_tensor(value.tensor);
    case DP_TAG_TENSORS: return dp_is_list_of_tensors(value, parameter->has_optional_items);
    case DP_TAG_SCALARS: return dp_is_scalars(value);
    case DP_TAG_STRING: return value.string != NULL;
    case DP_TAG_DTYPE: return dp_is_dtype(value.integer);
    case DP_TAG_LAYOUT: return dp_is_layout(value.integer);
    case DP_TAG_MEMORY_FORMAT: return dp_is_memory_format(value.integer);
    default: return true;
    }
}

/* Turns an int into the float or the list that it stands for, where it stands for one. */
static dp_value widen_int(const dp_parameter *parameter, dp_value value, int64_t *repeated) {
    if (parameter->tags & DP_TAG_BIT(DP_TAG_FLOAT)) return dp_float((double)value.integer);
    if (parameter->repeat == 0) return value;
    for (int i = 0; i < parameter->repeat; i++) repeated[i] = value.integer;
    return dp_int_list(repeated, parameter->repeat);
}

static DP_COLD dp_status reject(const dp_parameter *parameter, dp_value value) {
    if (dp_is_absent(value) || value.tag == DP_TAG_DEFAULT)
        return DP_FAIL(DP_ERROR_ARGUMENT, "%s is required, but is %s", parameter->name,
                       value.tag == DP_TAG_ABSENT && parameter->tags & DP_TAG_BIT(DP_TAG_TENSOR)
                           ? "DP_NONE"
                           : "absent");
    if (!dp_has_tag(value, parameter->tags))
        return DP_FAIL(DP_ERROR_ARGUMENT, "%s must be %s, but is %s", parameter->name,
                       parameter->type, dp_value_text(value).text);
    return DP_FAIL(DP_ERROR_ARGUMENT, "%s is %s, which is not a valid %s", parameter->name,
                   dp_value_text(value).text, parameter->type);
}

static dp_status check(const dp_parameter *parameter, dp_value value, dp_arguments *checked,
                       int index) {
    if (value.tag == DP_TAG_DEFAULT && parameter->has_default) {
        value = parameter->default_value;
        if (value.tag == DP_TAG_DEVICE && value.device.index < 0) /* such as "cuda" */
            value.device = dp_current_device(value.device.type);
        if (value.tag == DP_TAG_DEVICE && dp_is_failure(value)) return dp_error_code();
    }
    value = dp_borrowed(value);
    if (value.tag == DP_TAG_INT && !dp_has_tag(value, parameter->tags))
        value = widen_int(parameter, value, checked->repeated[index]);
    if (!dp_has_tag(value, parameter->tags) || !is_well_formed(parameter, value))
        return reject(parameter, value);

    if (value.tag == DP_TAG_TENSOR) {
        checked->keys |= dp_keys_of(value.tensor);
    } else if (value.tag == DP_TAG_TENSORS) {
        checked->keys |= dp_keys_of_list(value);
    } else if (value.tag == DP_TAG_DEVICE) {
        DP_TRY(dp_check_device(value.device));
        checked->keys |= dp_keys_of_device(value.device);
    } else if (dp_is_absent(value)) {
        value = DP_ABSENT; /* which unboxes as zero, whatever the caller left in it */
    }
    checked->values[index] = value;
    return DP_OK;
}

dp_status dp_check_arguments(const dp_op *op, const dp_value *given, int count,
                             dp_arguments *checked) {
    if (count < 0 || count > op->argument_count || (count && !given))
        return dp_fail_in(op->name, DP_ERROR_ARGUMENT,
                          "%d arguments were given%s, and its schema is %s", count,
                          given ? "" : " at NULL", op->schema);
    /* An earlier failure among the arguments outranks whatever else is wrong with them. */
    for (int i = 0; i < count; i++)
        if (dp_is_failure(given[i])) return dp_fail_on_null(op->name, op->arguments[i].name);
    checked->keys = 0;
    for (int i = 0; i < op->argument_count; i++)
        if (check(&op->arguments[i], i < count ? given[i] : DP_DEFAULT, checked, i) != DP_OK)
            return dp_annotate_error(op->name);
    for (int i = 0; DP_UNLIKELY(checked->keys & DP_RELEASED_KEY) && i < op->argument_count; i++)
        DP_TRY(dp_refuse_released(op->name, op->arguments[i].name, checked->values[i]));
    return DP_OK;
}

dp_status dp_check_choice(const char *name, const char *string, const char *const *choices) {
    for (const char *const *each = choices; *each; each++)
        if (!string || strcmp(string, *each) == 0) return DP_OK;
    char listed[256] = "";
    for (const char *const *each = choices; *each; each++)
        dp_append(listed, sizeof listed, "%s'%s'", each == choices ? "" : " or ", *each);
    return DP_FAIL(DP_ERROR_ARGUMENT, "%s is '%.100s'; it must be %s", name, string, listed);
}
