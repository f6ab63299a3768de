#include "debug/describe.h"

#include "base/json_escape.h"
#include "base/lock.h"
#include "tensor/handle.h"
#include <dlfcn.h>
#include <libdispatch/internal/glue.h>
#include <link.h>
#include <unwind.h>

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

/* The loaded segment that holds an address. */
typedef struct segment {
    uintptr_t address;
    uintptr_t start, size; /* the size is 0 if no segment holds the address */
    uintptr_t load_bias;   /* what the loader has added to the addresses in the file */
    int module;            /* in the loader's order, where the program itself is 0 */
} segment;

static int search_module(struct dl_phdr_info *module, DP_UNUSED size_t size, void *wanted) {
    segment *found = wanted;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &module->dlpi_phdr[i];
        const uintptr_t start = module->dlpi_addr + header->p_vaddr;
        if (header->p_type != PT_LOAD || found->address - start >= header->p_memsz) continue;
        found->start = start;
        found->size = header->p_memsz;
        found->load_bias = module->dlpi_addr;
        return 1;
    }
    found->module++;
    return 0;
}

static segment segment_of(uintptr_t address) {
    segment found = {.address = address};
    dl_iterate_phdr(search_module, &found);
    return found;
}

typedef struct stack_walk {
    segment library;
    int frame_count;
    const void *callee; /* in the frame before this one, if that frame was the library's */
    dp_call_site site;
} stack_walk;

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *context) {
    stack_walk *walk = context;
    const uintptr_t return_address = _Unwind_GetIP(frame);
    if (!return_address || ++walk->frame_count > MOST_FRAMES) return _URC_END_OF_STACK;
    const void *call = (const void *)(return_address - 1); // NOLINT(performance-no-int-to-ptr)
    const bool is_own = return_address - walk->library.start < walk->library.size;
    if (!is_own && walk->callee) walk->site = (dp_call_site){call, walk->callee};
    walk->callee = is_own ? call : NULL;
    return _URC_NO_REASON;
}

/* An extension's code calls the library too, so the outermost crossing is the host's. A statically
 * linked library has no crossing to find. */
dp_call_site dp_find_call_site(void) {
    /* libgcc guards its cache of modules only by the lock that glibc's dl_iterate_phdr holds, and
     * musl's holds none. Two threads that unwind at once there can tie the cache into a loop. */
    DP_LOCKED(DP_LOCK_UNWINDER);
    stack_walk walk = {.library = segment_of((uintptr_t)search_module)};
    if (walk.library.module > 0) _Unwind_Backtrace(visit_frame, &walk);
    return walk.site;
}

void dp_describe_address(dp_report *report, const void *address) {
    Dl_info symbol;
    if (address && dladdr(address, &symbol))
        DP_APPEND(report, " at %s+%#zx", symbol.dli_fname,
                  (uintptr_t)address - segment_of((uintptr_t)address).load_bias);
}
