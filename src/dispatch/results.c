/* Boxed results, on their way out of a kernel. */
#include "dispatch/results.h"

#include "core/error.h"
#include "core/thread.h"
#include <libdispatch/kernel/glue.h>
#include <libdispatch/ops.h>

dp_status dp_clear_results(dp_status status, dp_value *results, int count) {
    for (int i = 0; results && i < count; i++) results[i] = dp_tensor_value(NULL);
    return status;
}

/* Such as DP_TENSORS(a, b), whose array has gone with the kernel's stack frame. */
static dp_status check_not_borrowed(const dp_parameter *result, dp_value value) {
    if (value.tag != DP_TAG_TENSORS || value.count < 0 || result->written) return DP_OK;
    return DP_FAIL(DP_ERROR_BACKEND, "the kernel gave a borrowed list; it must use dp_new_list");
}

dp_status dp_check_results(const dp_op *op, const dp_value *results, uint32_t error_count) {
    for (int i = 0; i < op->result_count; i++) {
        const dp_parameter *result = &op->results[i];
        DP_TRY(check_not_borrowed(result, results[i]));
        if (dp_is_failure(results[i]))
            return dp_failure_since(error_count, DP_ERROR_BACKEND, "the kernel");
        if (!dp_has_tag(dp_is_list(results[i]) ? dp_tensors_in(&results[i]) : results[i],
                        result->tags))
            return DP_FAIL(DP_ERROR_BACKEND, "the kernel gave %s as result %d, which must be %s",
                           dp_value_text(results[i]).text, i, result->type);
    }
    return DP_OK;
}

static bool shares_memory(const dp_impl *result, const dp_impl *other) {
    const dp_storage *storage = other->storage;
    if (result->storage == storage) return result->numel > 0;
    /* As when a kernel wraps the address of an argument. */
    return result->storage->kind == DP_STORAGE_BORROWED && result->numel > 0 &&
           dp_same_device(result->device, other->device) &&
           (uintptr_t)result->data - (uintptr_t)storage->data < storage->bytes;
}

static bool shares_with_any(const dp_tensor *result, const dp_value *values, int count) {
    for (int i = 0; i < count; i++) {
        const dp_tensors tensors = dp_tensors_in(&values[i]);
        for (int each = 0; each < tensors.count; each++)
            if (dp_is_tensor(tensors.tensors[each]) &&
                shares_memory(result->impl, tensors.tensors[each]->impl))
                return true;
    }
    return false;
}

/* The copy is the dispatcher's own, so no mode sees it. */
static dp_tensor *copy_of(const dp_tensor *tensor) {
    DP_EXCLUDE_KEYS(DP_MODE_KEYS);
    return dp_clone(tensor);
}

static bool is_alias(const dp_op *op, const dp_value *arguments, const dp_value *results, int index,
                     const dp_tensor *result) {
    return dp_is_tensor(result) && (shares_with_any(result, arguments, op->argument_count) ||
                                    shares_with_any(result, results, index));
}

/* Items that share memory with each other alone are left, since each pair would have to be tried.
 */
static dp_tensors copy_aliases_in_list(const dp_op *op, const dp_value *arguments,
                                       const dp_value *results, int index) {
    const dp_tensors list = results[index];
    const dp_tensor **items = NULL;
    for (int i = 0; i < list.count; i++) {
        if (!is_alias(op, arguments, results, index, list.tensors[i])) continue;
        if (!items) {
            if (!(items = dp_scratch(list.count, sizeof(dp_tensor *)))) return dp_failed_list();
            memcpy(items, list.tensors, (size_t)list.count * sizeof(dp_tensor *));
        }
        items[i] = copy_of(items[i]);
    }
    return items ? dp_new_list(dp_tensor_list(items, list.count)) : list;
}

void dp_copy_aliases(const dp_op *op, const dp_value *arguments, dp_value *results) {
    if (dp_this_thread.check_state) return; /* dp_opcheck is to find them */
    for (int i = 0; i < op->result_count; i++) {
        if (strchr(op->results[i].type, '(')) continue;
        if (results[i].tag == DP_TAG_OWNED_TENSORS)
            results[i] = copy_aliases_in_list(op, arguments, results, i);
        else if (results[i].tag == DP_TAG_TENSOR &&
                 is_alias(op, arguments, results, i, results[i].tensor))
            results[i].tensor = copy_of(results[i].tensor);
    }
}

static void release(dp_value value) {
    if (value.tag == DP_TAG_TENSOR) dp_release(value.tensor);
    else dp_release_list(value);
}

dp_status dp_escape_results(const dp_op *op, dp_value *results) {
    for (int i = 0; i < op->result_count; i++) {
        if (op->results[i].written) continue;
        if (check_not_borrowed(&op->results[i], results[i]) != DP_OK) results[i] = dp_failed_list();
        else if (results[i].tag == DP_TAG_TENSOR) results[i].tensor = dp_escape(results[i].tensor);
        else results[i] = dp_escape_list(results[i]);
        if (!dp_is_failure(results[i])) continue;
        while (i-- > 0)
            if (!op->results[i].written) release(results[i]);
        return dp_clear_results(dp_status_of(NULL), results, op->result_count);
    }
    return DP_OK;
}
