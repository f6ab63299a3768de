/* Checking the arguments of a typed call, gathering their keys, and boxing them. */
#ifndef LIBDISPATCH_INTERNAL_ARGUMENTS_H
#define LIBDISPATCH_INTERNAL_ARGUMENTS_H

#include <libdispatch/kernel/backend.h>
#include <libdispatch/kernel/op.h>
#include <libdispatch/kernel/tensor.h>

DP_BEGIN_C

/* The quick checks of a typed call. A call that fails them takes the boxed route, which converts
 * the argument or says what is wrong with it. */

static inline bool dp_has_tag(dp_value value, uint32_t tags) {
    return (uint32_t)value.tag < 32 && (DP_TAG_BIT(value.tag) & tags);
}

static inline bool dp_is_scalar(dp_value value) {
    return dp_has_tag(value, DP_SCALAR_TAGS);
}

/* A list that is a result, as an argument. Any other value is unchanged. */
static inline dp_value dp_borrowed(dp_value value) {
    if (value.tag == DP_TAG_OWNED_TENSORS) value.tag = DP_TAG_TENSORS;
    if (value.tag == DP_TAG_OWNED_INTS) value.tag = DP_TAG_INTS;
    return value;
}

static inline bool dp_is_ints(dp_value value) {
    return dp_borrowed(value).tag == DP_TAG_INTS && value.count >= 0 &&
           (value.ints || !value.count);
}

static inline bool dp_is_scalars(dp_value value) {
    if (value.tag != DP_TAG_SCALARS || value.count < 0 || (value.count && !value.scalars))
        return false;
    for (int i = 0; i < value.count; i++)
        if (!dp_is_scalar(value.scalars[i])) return false;
    return true;
}

/* Whether a number cannot have been computed from DP_INVALID_SIZE. This is true of nearly every
 * number. */
static inline bool dp_is_plain_int(int64_t integer) {
    return integer > -(1 << 16);
}

static inline bool dp_is_plain_scalar(dp_value value) {
    if (value.tag == DP_TAG_FLOAT)
        return value.integer != dp_float((double)DP_INVALID_SIZE).integer;
    return dp_is_scalar(value) && dp_is_plain_int(value.integer);
}

static inline bool dp_is_plain_ints(dp_value value) {
    if (value.tag != DP_TAG_INTS || !dp_is_ints(value)) return false;
    for (int i = 0; i < value.count; i++)
        if (!dp_is_plain_int(value.ints[i])) return false;
    return true;
}

static inline bool dp_is_plain_scalars(dp_value value) {
    if (!dp_is_scalars(value)) return false;
    for (int i = 0; i < value.count; i++)
        if (!dp_is_plain_scalar(value.scalars[i])) return false;
    return true;
}

static inline bool dp_is_list_of_tensors(dp_value value, bool may_be_none) {
    if (value.tag != DP_TAG_TENSORS || value.count < 0 || (value.count && !value.tensors))
        return false;
    for (int i = 0; i < value.count; i++)
        if (!value.tensors[i] || (value.tensors[i] == DP_NONE && !may_be_none)) return false;
    return true;
}

static inline bool dp_is_tensors(dp_value value) {
    return dp_is_list_of_tensors(value, false);
}

static inline bool dp_is_optional_tensors(dp_value value) {
    return dp_is_list_of_tensors(value, true);
}

static inline bool dp_is_layout(int64_t number) {
    return number == DP_STRIDED || number == DP_SPARSE_COO;
}

static inline bool dp_is_memory_format(int64_t number) {
    return number >= DP_CONTIGUOUS_FORMAT && number <= DP_CHANNELS_LAST_3D;
}

static inline bool dp_is_device(dp_device where) {
    return where.type == DP_CPU ? !where.index : dp_check_device(where) == DP_OK;
}

static inline bool dp_is_options(dp_options options) {
    return (!options.dtype || dp_is_dtype(options.dtype)) &&
           (!options.layout || dp_is_layout(options.layout)) &&
           (!options.device.type || dp_is_device(options.device));
}

static inline dp_keys dp_keys_of_optional(const dp_tensor *tensor) {
    return tensor == DP_NONE ? 0 : dp_keys_of(tensor);
}

static inline dp_keys dp_keys_of_list(dp_tensors list) {
    dp_keys keys = 0;
    for (int i = 0; i < list.count; i++) keys |= dp_keys_of_optional(list.tensors[i]);
    return keys;
}

static inline dp_keys dp_keys_of_device(dp_device where) {
    return where.type ? DP_KEY_BIT(where.type) : 0;
}

static inline dp_tensor *dp_unbox_tensor(dp_value value) {
    return dp_is_absent(value) ? DP_NONE : value.tensor;
}

static inline dp_tensors dp_unbox_list(dp_value value) {
    return dp_is_list(value) || dp_is_ints(value) ? value : dp_failed_list();
}

static inline dp_generator *dp_unbox_generator(dp_value value) {
    return dp_is_absent(value) ? DP_DEFAULT_GENERATOR : value.generator;
}

/* Four initialisers, for an array of boxed arguments. */
#define DP_BOX_OPTIONS(options)                                                                    \
    dp_dtype_value((options).dtype), dp_layout_value((options).layout),                            \
        dp_device_value((options).device), (options).pin_memory ? dp_bool(true) : DP_ABSENT

/* From the four boxed arguments that start at `values`. */
static inline dp_options dp_unbox_options(const dp_value *values) {
    const dp_options options = {(dp_dtype)values[0].integer, (dp_layout)values[1].integer,
                                values[2].device, values[3].integer != 0};
    return options;
}

static inline bool dp_is_text(const char *string, const char *text) {
    return string && strcmp(string, text) == 0;
}

/* Fails unless `string` is NULL or among `choices`, which end with NULL. */
DP_API dp_status dp_check_choice(const char *name, const char *string, const char *const *choices);

DP_END_C

#endif
