/* Boxed results, on their way out of a kernel. */
#include "dispatch/results.h"

#include "base/error.h"
#include <libdispatch/internal/glue.h>

dp_status dp_clear_results(dp_status status, dp_value *results, int count) {
    for (int i = 0; results && i < count; i++) results[i] = dp_tensor_value(NULL);
    return status;
}

/* Such as DP_TENSORS(a, b), whose array has gone with the kernel's stack frame. */
static dp_status check_not_borrowed(const dp_parameter *result, dp_value value) {
    const bool is_borrowed = value.tag == DP_TAG_TENSORS || value.tag == DP_TAG_INTS;
    if (!is_borrowed || value.count < 0 || result->written) return DP_OK;
    return DP_FAIL(DP_ERROR_BACKEND, "the kernel gave a borrowed list; it must use dp_new_list");
}

/* A number that a kernel returns is a result, whichever it is. */
static bool has_failed(dp_value result) {
    return !dp_is_scalar(result) && dp_is_failure(result);
}

dp_status dp_check_results(const dp_op *op, const dp_value *results, uint32_t error_count) {
    for (int i = 0; i < op->result_count; i++) {
        const dp_parameter *result = &op->results[i];
        DP_TRY(check_not_borrowed(result, results[i]));
        if (has_failed(results[i]))
            return dp_failure_since(error_count, DP_ERROR_BACKEND, "the kernel");
        if (!dp_has_tag(dp_borrowed(results[i]), result->tags))
            return DP_FAIL(DP_ERROR_BACKEND, "the kernel gave %s as result %d, which must be %s",
                           dp_value_text(results[i]).text, i, result->type);
    }
    return DP_OK;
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
        if (!has_failed(results[i])) continue;
        while (i-- > 0)
            if (!op->results[i].written) release(results[i]);
        return dp_clear_results(dp_status_of(NULL), results, op->result_count);
    }
    return DP_OK;
}
