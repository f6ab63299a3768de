#include "dispatch/read_only.h"

#include <libdispatch/kernel/glue.h>

static dp_status check_targets(const dp_op *op, dp_context context, const dp_value *arguments,
                               dp_value *results) {
    for (int i = 0; i < op->argument_count; i++)
        if (op->arguments[i].written &&
            dp_keys_of_list(dp_tensors_in(&arguments[i])) & DP_KEY_BIT(DP_KEY_READ_ONLY))
            return DP_FAIL(DP_ERROR_ARGUMENT, "%s is read-only; write to a clone of it",
                           op->arguments[i].name);
    return dp_redispatch(op, dp_keys_below(context), arguments, results);
}

const dp_kernel *dp_read_only_kernel(const dp_op *op) {
    static const dp_kernel checking = {
        .name = "check_targets", .key = DP_KEY_READ_ONLY, .boxed = check_targets};
    static const dp_kernel passing = {.name = "fallthrough", .key = DP_KEY_READ_ONLY};
    for (int i = 0; i < op->argument_count; i++)
        if (op->arguments[i].written) return &checking;
    return &passing;
}
