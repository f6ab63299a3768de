/* Chooses how to run a convolution's job. */
#include "cpu/convolution/passes.h"

#include "ops/common/memory_format.h"
#include "ops_kernels.h"

enum { NARROW_GROUP = 16 };

static dp_status run_pass(const dp_convolution_job *job) {
    if (job->pass == DP_WEIGHT_PASS) return dp_run_weight_pass(job);
    return job->pass == DP_INPUT_PASS ? dp_run_input_pass(job) : dp_run_output_pass(job);
}

/* im2col reads each input many times, so converting it first is the lesser work. */
static dp_status run_converted(const dp_convolution_job *job, dp_dtype compute,
                               bool channels_last) {
    dp_convolution_job copy = *job;
    copy.channels_last = channels_last;
    dp_tensor *const result = dp_written_by(job);
    dp_tensor **const operands[] = {[DP_OUTPUT_PASS] = &copy.output,
                                    [DP_INPUT_PASS] = &copy.input,
                                    [DP_WEIGHT_PASS] = &copy.weight};
    for (int i = 0; i < DP_COUNT(operands); i++) {
        *operands[i] =
            i == (int)job->pass
                ? dp_new_in_format(dp_shape_of(result->impl), compute, dp_cpu(), channels_last)
                : (dp_tensor *)dp_dense_in_format(*operands[i], compute, channels_last);
        DP_TRY(dp_status_of(*operands[i]));
    }
    copy.bias = dp_dense(job->bias, compute);
    DP_TRY(dp_status_of(copy.bias));
    DP_TRY(run_pass(&copy));
    return dp_status_of(dp_copy_(result, dp_written_by(&copy)));
}

dp_status convolution_cpu(const dp_convolution_job *job) {
    if (job->groups > 1 && job->input_channels == 1 && job->output_channels == 1) {
        dp_note_path("depthwise");
        return dp_run_depthwise(job);
    }
    const dp_dtype dtype = job->input->impl->dtype, compute = dp_compute_dtype(dtype);
    /* The channels of a narrow group are too short a run to gather. */
    const bool channels_last =
        job->channels_last && (job->groups == 1 || job->input_channels >= NARROW_GROUP);
    if (dtype == compute && channels_last == job->channels_last) return run_pass(job);
    return run_converted(job, compute, channels_last);
}
