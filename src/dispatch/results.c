/* Boxed results, on their way out of a kernel. */
#include "dispatch/results.h"

#include "core/error.h"
#include <libdispatch/kernel/glue.h>

dp_status dp_clear_results(dp_status status, dp_value *results, int count) {
    for (int i = 0; results && i < count; i++) results[i] = dp_tensor_value(NULL);
    return status;
}

dp_status dp_check_results(const dp_op *op, const dp_value *results) {
    for (int i = 0; i < op->result_count; i++) {
        const dp_parameter *result = &op->results[i];
        if (dp_is_failure(results[i])) return dp_status_of(NULL);
        if (!dp_has_tag(results[i], result->tags))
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
        if (results[i].tag == DP_TAG_TENSOR) results[i].tensor = dp_escape(results[i].tensor);
        else results[i] = dp_escape_list(results[i]);
        if (!dp_is_failure(results[i])) continue;
        while (i-- > 0)
            if (!op->results[i].written) release(results[i]);
        return dp_clear_results(dp_status_of(NULL), results, op->result_count);
    }
    return DP_OK;
}
