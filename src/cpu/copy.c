/* copy_ and fill_. */
#include "cpu/copy.h"

#include "cpu/common/transposed_loops.h"
#include "ops_kernels.h"

static void copy_run(const dp_iter *iter, char *const *data, int64_t count,
                     DP_UNUSED const void *context) {
    const dp_span to = dp_run_span(iter, data, 0), from = dp_run_span(iter, data, 1);
    dp_cpu_convert(&to, &from, count);
}

dp_status dp_cpu_copy(const dp_iter *iter) {
    return dp_cpu_for_each_turned_run(iter, copy_run, NULL);
}

dp_tensor *copy_cpu(dp_tensor *self, const dp_tensor *src, DP_UNUSED bool non_blocking) {
    return dp_run_copy(self, src, dp_cpu_copy);
}

static void fill_run(const dp_iter *iter, char *const *data, int64_t count, const void *element) {
    const dp_span to = dp_run_span(iter, data, 0), from = {(char *)element, 0, to.dtype};
    dp_cpu_convert(&to, &from, count);
}

static dp_status fill(const dp_iter *iter, dp_number element) {
    const dp_operand *to = iter->operands;
    if (iter->numel == 1) memcpy(to->data, &element, (size_t)dp_element_size(to->dtype));
    else dp_cpu_for_each_run(iter, fill_run, &element);
    return DP_OK;
}

dp_tensor *fill_cpu(dp_tensor *self, dp_scalar value) {
    return dp_run_fill(self, value, fill);
}
