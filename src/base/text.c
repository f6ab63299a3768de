/* Values as words, for messages. */
#include "base/error.h"

#include "base/locale.h"
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void dp_append(char *text, size_t size, const char *format, ...) {
    DP_IN_C_LOCALE;
    const size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
}

#define APPEND(words, ...) dp_append((words).text, sizeof(words).text, __VA_ARGS__)

static void append_ints(dp_text *words, dp_ints list, const char *separator) {
    enum { MOST_SHOWN = 16 };
    for (int i = 0; i < list.count && i < MOST_SHOWN && list.ints; i++)
        APPEND(*words, "%s%" PRId64, i ? separator : "", list.ints[i]);
    if (list.count > MOST_SHOWN) APPEND(*words, "%s...", separator);
}

dp_text dp_shape_text(dp_ints sizes) {
    dp_text words = {""};
    if (sizes.count == 0) APPEND(words, "()");
    append_ints(&words, sizes, "x");
    return words;
}

dp_text dp_device_text(dp_device device) {
    static const char *const names[] = {[DP_CPU] = "cpu",
                                        [DP_CUDA] = "cuda",
                                        [DP_META] = "meta",
                                        [DP_PRIVATE_USE_1] = "privateuseone"};
    dp_text words = {""};
    if (device.type >= DP_CPU && (int)device.type < DP_COUNT(names))
        APPEND(words, "%s", names[device.type]);
    else APPEND(words, "device type %d", (int)device.type);
    if (device.type != DP_CPU || device.index) APPEND(words, ":%d", device.index);
    return words;
}

dp_text dp_value_text(dp_value value) {
    dp_text words = {""};
    switch (value.tag) {
    case DP_TAG_ABSENT: APPEND(words, "absent"); break;
    case DP_TAG_DEFAULT: APPEND(words, "DP_DEFAULT"); break;
    case DP_TAG_BOOL: APPEND(words, "%s", value.integer ? "true" : "false"); break;
    case DP_TAG_INT: APPEND(words, "%" PRId64, value.integer); break;
    case DP_TAG_FLOAT:
        APPEND(words, "%g", value.real);
        if (!strpbrk(words.text, ".en")) APPEND(words, ".0");
        break;
    case DP_TAG_INTS:
    case DP_TAG_OWNED_INTS:
        APPEND(words, "[");
        append_ints(&words, value, ", ");
        APPEND(words, "]");
        break;
    case DP_TAG_TENSOR: APPEND(words, "a tensor"); break;
    case DP_TAG_TENSORS:
    case DP_TAG_OWNED_TENSORS: APPEND(words, "a list of %d tensors", value.count); break;
    case DP_TAG_SCALARS: APPEND(words, "a list of %d scalars", value.count); break;
    case DP_TAG_GENERATOR: APPEND(words, "a generator"); break;
    case DP_TAG_STRING: APPEND(words, "\"%s\"", value.string ? value.string : ""); break;
    case DP_TAG_DTYPE:
        if (dp_is_dtype(value.integer)) APPEND(words, "%s", dp_dtype_name((dp_dtype)value.integer));
        else APPEND(words, "dtype %" PRId64, value.integer);
        break;
    case DP_TAG_LAYOUT: APPEND(words, "layout %" PRId64, value.integer); break;
    case DP_TAG_MEMORY_FORMAT: APPEND(words, "memory format %" PRId64, value.integer); break;
    case DP_TAG_DEVICE: return dp_device_text(value.device);
    default: APPEND(words, "a value with the unknown tag %d", (int)value.tag); break;
    }
    return words;
}

dp_text dp_index_text(const dp_tensor *tensor, int64_t index) {
    const dp_impl *impl = tensor->impl;
    int64_t indices[DP_MAX_DIMS];
    for (int dim = impl->ndim - 1; dim >= 0; index /= impl->sizes[dim--])
        indices[dim] = index % impl->sizes[dim];
    return impl->ndim ? dp_value_text(dp_int_list(indices, impl->ndim)) : (dp_text){""};
}
