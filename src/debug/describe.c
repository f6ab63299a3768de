#include "debug/describe.h"

#include "base/json_escape.h"
#include "tensor/handle.h"
#include <dlfcn.h>
#include <execinfo.h>
#include <libdispatch/internal/glue.h>
#include <link.h>

enum { MOST_ITEMS_SHOWN = 4, MOST_FRAMES = 96 };

dp_text dp_tensor_type_text(dp_dtype dtype, dp_ints sizes) {
    dp_text words = {""};
    dp_append(words.text, sizeof words.text, "%s%s", dp_dtype_name(dtype),
              dp_value_text(sizes).text);
    return words;
}

static void describe_tensor(dp_report *report, const dp_tensor *tensor) {
    if (tensor == DP_NONE || tensor->impl == &dp_released) {
        DP_APPEND(report, tensor == DP_NONE ? "absent" : "released");
        return;
    }
    const dp_impl *impl = tensor->impl;
    DP_APPEND(report, "%s@%s", dp_tensor_type_text(impl->dtype, dp_shape_of(impl)).text,
              dp_device_text(impl->device).text);
    if (dp_is_sparse(impl)) DP_APPEND(report, " sparse");
    else if (!impl->contiguous)
        DP_APPEND(report, " strides %s",
                  dp_value_text(dp_int_list(impl->strides, impl->ndim)).text);
}

static void describe_list(dp_report *report, dp_value list) {
    DP_APPEND(report, "[");
    for (int i = 0; i < list.count && i < MOST_ITEMS_SHOWN; i++) {
        if (i > 0) DP_APPEND(report, ", ");
        if (dp_is_list(list)) describe_tensor(report, list.tensors[i]);
        else DP_APPEND(report, "%s", dp_value_text(list.scalars[i]).text);
    }
    if (list.count > MOST_ITEMS_SHOWN)
        DP_APPEND(report, ", and %d more", list.count - MOST_ITEMS_SHOWN);
    DP_APPEND(report, "]");
}

void dp_describe_arguments(dp_report *report, const dp_op *op, const dp_value *arguments) {
    for (int i = 0, said = 0; i < op->argument_count; i++) {
        const dp_value value = arguments[i];
        if (dp_is_absent(value)) continue;
        DP_APPEND(report, "%s%s=", said++ ? ", " : "", op->arguments[i].name);
        if (value.tag == DP_TAG_TENSOR) {
            describe_tensor(report, value.tensor);
        } else if (dp_is_list(value) || value.tag == DP_TAG_SCALARS) {
            describe_list(report, value);
        } else if (value.tag == DP_TAG_STRING) {
            char escaped[128];
            DP_APPEND(report, "\"%s\"", dp_json_escape(escaped, sizeof escaped, value.string));
        } else {
            DP_APPEND(report, "%s", dp_value_text(value).text);
        }
    }
}

void dp_describe_call(dp_report *report, const dp_op *op, const dp_value *arguments) {
    DP_APPEND(report, "%s(", op->name);
    dp_describe_arguments(report, op, arguments);
    DP_APPEND(report, ")");
}

typedef struct code_range {
    uintptr_t start, size;
} code_range;

static bool holds(code_range range, const void *address) {
    return (uintptr_t)address - range.start < range.size;
}

/* Finds the segment that has this very function, unless that is the program's own. */
static int find_own_code(struct dl_phdr_info *module, DP_UNUSED size_t size, void *found) {
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const code_range range = {module->dlpi_addr + module->dlpi_phdr[i].p_vaddr,
                                  module->dlpi_phdr[i].p_memsz};
        if (module->dlpi_phdr[i].p_type != PT_LOAD ||
            (uintptr_t)find_own_code - range.start >= range.size)
            continue;
        if (*module->dlpi_name) *(code_range *)found = range;
        return 1;
    }
    return 0;
}

/* An extension's code calls the library too, so the outermost crossing is the host's. */
dp_call_site dp_find_call_site(void) {
    code_range own = {0, 0};
    dl_iterate_phdr(find_own_code, &own);
    void *returns[MOST_FRAMES];
    for (int i = own.size ? backtrace(returns, MOST_FRAMES) - 1 : 0; i > 0; i--)
        if (!holds(own, returns[i]) && holds(own, returns[i - 1]))
            return (dp_call_site){(char *)returns[i] - 1, (char *)returns[i - 1] - 1};
    return (dp_call_site){NULL, NULL};
}

void dp_describe_address(dp_report *report, const void *address) {
    Dl_info symbol;
    struct link_map *module;
    if (address && dladdr1(address, &symbol, (void **)&module, RTLD_DL_LINKMAP))
        DP_APPEND(report, " at %s+%#zx", symbol.dli_fname, (uintptr_t)address - module->l_addr);
}
