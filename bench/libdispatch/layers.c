/* The layers of image, text and recurrent models. libtorch/layers.h has the same. */
#include "job.h"

enum { GROUPS = 32 };

/* Each three operands are an input, a weight, and the gradient of their convolution. */
static dp_tensor *run_convolutions(job *work, bool with_backward) {
    for (dp_tensor *const *t = work->operands; t < work->operands + work->count; t += 3) {
        DP_SCOPE;
        const dp_ints stride = DP_INTS(dp_size(t[0], 2) / dp_size(t[2], 2));
        const dp_ints padding = DP_INTS(dp_size(t[1], 2) / 2), one = DP_INTS(1), none = DP_INTS(0);
        const int64_t groups = dp_size(t[0], 1) / dp_size(t[1], 1);
        take_result(work, dp_conv2d_ex(t[0], t[1], DP_NONE, stride, padding, one, groups));
        if (!with_backward) continue;
        const bool is_hidden = dp_size(t[0], 1) > 3; /* the images themselves need no gradient */
        const dp_convolution_backward_result gradients =
            dp_convolution_backward(t[2], t[0], t[1], DP_ABSENT, stride, padding, one, false, none,
                                    groups, DP_INTS(is_hidden, true, false));
        if (is_hidden) take_result(work, gradients.result0);
        take_result(work, gradients.result1);
    }
    return DP_NONE;
}

dp_tensor *convolutions(job *work) {
    return run_convolutions(work, false);
}

dp_tensor *convolutions_backward(job *work) {
    return run_convolutions(work, true);
}

/* With two more operands, those are the running statistics, and it is inference. */
dp_tensor *batch_norm(job *work) {
    dp_tensor *const *t = work->operands;
    const bool trains = work->count < 5;
    return dp_batch_norm(t[0], t[1], t[2], trains ? DP_NONE : t[3], trains ? DP_NONE : t[4], trains,
                         0.1, 1e-2, true);
}

dp_tensor *group_norm(job *work) {
    return dp_group_norm(work->operands[0], GROUPS, work->operands[1], work->operands[2]);
}

dp_tensor *max_pool(job *work) {
    return dp_max_pool2d_ex(work->operands[0], DP_INTS(3), DP_INTS(2), DP_INTS(1), DP_INTS(1),
                            false);
}

dp_tensor *avg_pool(job *work) {
    return dp_avg_pool2d(work->operands[0], DP_INTS(2));
}

dp_tensor *nearest(job *work) {
    return dp_upsample_nearest2d(work->operands[0], DP_INTS(56, 56));
}

dp_tensor *bilinear(job *work) {
    return dp_upsample_bilinear2d(work->operands[0], DP_INTS(56, 56), false);
}

static dp_tensor *attend(const job *work, const dp_tensor *mask, bool is_causal, bool in_groups) {
    dp_tensor *const *t = work->operands;
    return dp_scaled_dot_product_attention_ex(t[0], t[1], t[2], mask, 0, is_causal, DP_ABSENT,
                                              in_groups);
}

dp_tensor *causal_attention(job *work) {
    return attend(work, DP_NONE, true, false);
}

dp_tensor *masked_attention(job *work) {
    if (!work->matrix)
        work->matrix = dp_keep(dp_to(work->operands[3], (dp_options){.dtype = DP_BOOL}));
    return attend(work, work->matrix, false, false);
}

dp_tensor *grouped_attention(job *work) {
    return attend(work, DP_NONE, false, true);
}

dp_tensor *with_backward(job *work, job_function *layer) {
    DP_SCOPE;
    const int leaves = work->count - 1;
    return dp_escape(gradients(work, DP_TENSORS(layer(work)), DP_TENSORS(work->operands[leaves]),
                               dp_tensor_list((const dp_tensor *const *)work->operands, leaves)));
}

static dp_tensors operands_from(const job *work, int first, int count) {
    return dp_tensor_list((const dp_tensor *const *)work->operands + first, count);
}

dp_tensor *index_by_tensors(job *work) {
    return dp_index(work->operands[0], operands_from(work, 1, work->count - 1));
}

dp_tensor *index_put(job *work) {
    return dp_ref(dp_index_put_ex_(work->operands[0], operands_from(work, 1, work->count - 2),
                                   work->operands[work->count - 1], true));
}

dp_tensor *lstm(job *work) {
    const dp_lstm_result results =
        dp_lstm(work->operands[0], operands_from(work, 1, 2), operands_from(work, 3, 8), true, 2, 0,
                false, false, false);
    work->further[0] = results.result1;
    work->further[1] = results.result2;
    return results.result0;
}
