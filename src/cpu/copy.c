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

/* A run of a few elements costs more to start than to copy, as where an image has three channels
 * last. So the runs follow the second dimension instead. */
static void copy_across_short_rows(dp_iter iter) {
    int64_t *const lists[] = {iter.sizes, iter.operands[0].strides, iter.operands[1].strides};
    for (int i = 0; i < DP_COUNT(lists); i++) {
        const int64_t first = lists[i][0];
        lists[i][0] = lists[i][1];
        lists[i][1] = first;
    }
    dp_cpu_for_each_run(&iter, copy_run, NULL);
}

dp_status copy_cpu(const dp_iter *iter) {
    enum { SHORT_ROW = 4, MANY_ROWS = 16 };
    if (iter->ndim > 1 && iter->sizes[0] <= SHORT_ROW && iter->sizes[1] >= MANY_ROWS) {
        copy_across_short_rows(*iter);
        return DP_OK;
    }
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
