/* copy_ and fill_. */
#include "cpu/common/loops.h"
#include "cpu/common/transposed_loops.h"
#include "ops/copy/fill.h"
#include "ops_kernels.h"

static void copy_run(const dp_iter *iter, char *const *data, int64_t count,
                     DP_UNUSED const void *context) {
    const dp_span to = dp_run_span(iter, data, 0), from = dp_run_span(iter, data, 1);
    dp_cpu_convert(&to, &from, count);
}

dp_status copy_cpu(const dp_iter *iter) {
    return dp_cpu_for_each_run_transposing(iter, copy_run, NULL);
}

static void fill_run(const dp_iter *iter, char *const *data, int64_t count, const void *element) {
    const dp_span to = dp_run_span(iter, data, 0), from = {(char *)element, 0, to.dtype};
    dp_cpu_convert(&to, &from, count);
}

dp_status fill_cpu(const dp_fill_job *job) {
    const dp_iter *iter = &job->iter;
    const dp_operand *to = iter->operands;
    if (iter->numel == 1) memcpy(to->data, &job->element, (size_t)dp_element_size(to->dtype));
    else dp_cpu_for_each_run(iter, fill_run, &job->element);
    return DP_OK;
}
