/* Results that share memory although their schema says that they do not. A host that wrote to such
 * a result would change an argument, or another result. */
#include "base/hooks.h"
#include "base/thread.h"
#include "tensor/tensor.h"
#include <libdispatch/internal/glue.h>
#include <stdlib.h>

/* The bytes from a tensor's first element to its last. */
typedef struct span {
    dp_device device;
    uintptr_t begin, end;
    const dp_tensor **place; /* of a result that may be copied; NULL for any other tensor */
} span;

static span span_of(const dp_tensor *tensor, const dp_tensor **place) {
    const dp_impl *impl = tensor->impl;
    if (dp_is_sparse(impl))
        return (span){dp_cpu(), (uintptr_t)impl->storage, (uintptr_t)(impl->storage + 1), place};
    const int64_t extent = dp_extent(impl->ndim, impl->sizes, impl->strides);
    const uintptr_t begin = (uintptr_t)impl->data;
    return (span){impl->device, begin, begin + (uintptr_t)(extent * dp_element_size(impl->dtype)),
                  place};
}

static int by_address(const void *first, const void *second) {
    const span *a = first, *b = second;
    if (a->device.type != b->device.type) return (int)a->device.type - (int)b->device.type;
    if (a->device.index != b->device.index) return a->device.index - b->device.index;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

static bool may_be_copied(const dp_op *op, int index, dp_value result) {
    return (result.tag == DP_TAG_TENSOR || result.tag == DP_TAG_OWNED_TENSORS) &&
           !strchr(op->results[index].type, '(');
}

/* Nearly every result is a tensor that nothing else can see. */
static bool may_have_aliases(const dp_op *op, const dp_value *arguments, const dp_value *results) {
    bool has_candidate = false;
    for (int i = 0; i < op->result_count; i++) has_candidate |= may_be_copied(op, i, results[i]);
    if (!has_candidate || op->result_count > 1 || dp_is_list(*results)) return has_candidate;
    if (!dp_is_tensor(results->tensor)) return false;
    const dp_storage *storage = results->tensor->impl->storage;
    for (int i = 0; i < op->argument_count; i++) {
        const dp_tensors tensors = dp_tensors_in(&arguments[i]);
        for (int each = 0; each < tensors.count; each++)
            if (dp_is_tensor(tensors.tensors[each]) &&
                tensors.tensors[each]->impl->storage == storage)
                return true;
    }
    return storage->kind == DP_STORAGE_EXTERNAL;
}

static span *add_spans(span *next, dp_tensors tensors, const dp_tensor **places) {
    for (int i = 0; i < tensors.count; i++)
        if (dp_is_tensor(tensors.tensors[i]) && tensors.tensors[i]->impl->numel > 0)
            *next++ = span_of(tensors.tensors[i], places ? &places[i] : NULL);
    return next;
}

/* Of each run of spans that overlap, a result stays only if it is the first, and all are results.
 */
static void copy_overlapping(const span *spans, const span *last) {
    DP_EXCLUDE_KEYS(DP_MODE_KEYS); /* the copies are the dispatcher's own */
    for (const span *first = spans, *each; first < last; first = each) {
        uintptr_t end = first->end;
        bool has_others = !first->place;
        for (each = first + 1;
             each < last && dp_same_device(each->device, first->device) && each->begin < end;
             each++) {
            end = each->end > end ? each->end : end;
            has_others |= !each->place;
        }
        for (const span *alias = first + !has_others; alias < each; alias++)
            if (alias->place) *alias->place = dp_hooks.clone(*alias->place);
    }
}

static dp_status copy_aliases(const dp_op *op, const dp_value *arguments, dp_value *results) {
    int64_t result_count = 0, argument_count = 0;
    for (int i = 0; i < op->result_count; i++)
        result_count += dp_max_i64(dp_tensors_in(&results[i]).count, 0);
    for (int i = 0; i < op->argument_count; i++)
        argument_count += dp_tensors_in(&arguments[i]).count;
    span *spans = dp_scratch(result_count + argument_count, sizeof *spans), *last = spans;
    const dp_tensor **tensors = spans ? dp_scratch(result_count, sizeof(dp_tensor *)) : NULL;
    DP_TRY(dp_status_of(tensors));

    const dp_tensor **next = tensors;
    for (int i = 0; i < op->argument_count; i++)
        last = add_spans(last, dp_tensors_in(&arguments[i]), NULL);
    for (int i = 0; i < op->result_count; i++) {
        const dp_tensors given = dp_tensors_in(&results[i]);
        last = add_spans(last, given, may_be_copied(op, i, results[i]) ? next : NULL);
        for (int each = 0; each < given.count; each++) *next++ = given.tensors[each];
    }
    qsort(spans, (size_t)(last - spans), sizeof *spans, by_address);
    copy_overlapping(spans, last);

    for (int i = 0; i < op->result_count; i++) {
        const dp_tensors given = dp_tensors_in(&results[i]);
        if (given.count <= 0) continue;
        if (memcmp(tensors, given.tensors, (size_t)given.count * sizeof(dp_tensor *)) != 0)
            results[i] = dp_is_list(results[i]) ? dp_new_list(dp_tensor_list(tensors, given.count))
                                                : dp_tensor_value(*tensors);
        tensors += given.count;
    }
    return DP_OK;
}

void dp_copy_aliases(const dp_op *op, const dp_value *arguments, dp_value *results) {
    if (dp_this_thread.opcheck_random_state) return; /* dp_opcheck is to find them */
    if (!may_have_aliases(op, arguments, results) || copy_aliases(op, arguments, results) == DP_OK)
        return;
    for (int i = 0; i < op->result_count; i++)
        if (may_be_copied(op, i, results[i])) results[i] = dp_tensor_value(NULL);
}
