/* The CPU's kernels of `_attention` and its backward, which choose a pass. */
#include "cpu/attention/passes.h"

/* Broadcast operands may have more columns than any workspace could. */
enum { MOST_COLUMNS = 1 << 16 };

static bool is_tiled(dp_attention_job *job, const dp_attention_call *call) {
    return dp_describe_attention(job, call) && dp_max_i64(job->depth, job->width) <= MOST_COLUMNS;
}

static dp_status run(dp_status (*pass)(const dp_attention_plan *), dp_attention_job *job) {
    if (job->mask.data) DP_TRY(dp_find_key_ranges_cpu(job));
    const dp_dtype compute = dp_compute_dtype(job->query.dtype);
    return pass(&(dp_attention_plan){job, compute, dp_element_size(compute),
                                     dp_matmul_kernels_for(dp_cpu_isa(), compute),
                                     dp_attention_loops_for(compute)});
}

dp_status tiled_attention_cpu(const dp_attention_request *request) {
    const dp_attention_call *call = request->call;
    dp_attention_job job;
    if (!is_tiled(&job, call)) return DP_OK;
    const bool by_rows = call->seeds == DP_NONE && dp_suits_rows(&job);
    dp_note_path(by_rows ? "rows" : "strips");
    DP_TRY(dp_begin_attention(&job, call, !by_rows, request->results));
    return run(by_rows ? dp_attend_in_rows : dp_attend_in_strips, &job);
}

dp_status tiled_attention_backward_cpu(const dp_attention_backward_request *request) {
    dp_attention_backward_result *results = request->results;
    dp_attention_job job;
    if (!is_tiled(&job, request->call)) return DP_OK;
    const dp_dtype compute = dp_compute_dtype(job.query.dtype);
    DP_TRY(dp_begin_attention_backward(&job, request->call, request->saved, compute, results));
    if (!dp_zero_(results->grad_key) || !dp_zero_(results->grad_value)) return dp_status_of(NULL);
    DP_TRY(run(dp_differentiate_in_strips, &job));
    return dp_end_attention_backward(&job, results);
}
