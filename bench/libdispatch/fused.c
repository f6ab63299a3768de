/* Calls of the operators of fused.yaml. libtorch/fused.h has the same. */
#include "fused_ops.h"
#include "job.h"

dp_tensor *gradients(job *work, dp_tensors outputs, dp_tensors grads, dp_tensors leaves) {
    dp_tensor *found[MAX_RESULTS];
    if (dp_gradients(outputs, grads, leaves, 0, found) != DP_OK) return NULL;
    for (int64_t i = 1; i < leaves.count; i++) work->further[i - 1] = dp_keep(found[i]);
    return found[0];
}

dp_tensor *add_rms_norm(job *work) {
    dp_tensor *const *t = work->operands;
    const fused_add_rms_norm_result results = fused_add_rms_norm(t[0], t[1], t[2]);
    work->further[0] = results.h;
    return results.out;
}

dp_tensor *add_rms_norm_backward(job *work) {
    DP_SCOPE;
    dp_tensor *const *t = work->operands;
    const fused_add_rms_norm_result results = fused_add_rms_norm(t[0], t[1], t[2]);
    return dp_escape(gradients(work, DP_TENSORS(results.out, results.h), DP_TENSORS(t[3], t[4]),
                               DP_TENSORS(t[0], t[1], t[2])));
}

dp_tensor *rope(job *work) {
    return fused_rope(work->operands[0], work->operands[1], work->operands[2]);
}

dp_tensor *rope_backward(job *work) {
    DP_SCOPE;
    dp_tensor *const *t = work->operands;
    return dp_escape(gradients(work, DP_TENSORS(rope(work)), DP_TENSORS(t[3]), DP_TENSORS(t[0])));
}

dp_tensor *softcap_log_softmax(job *work) {
    return fused_softcap_log_softmax(work->operands[0]);
}

dp_tensor *softcap_log_softmax_backward(job *work) {
    DP_SCOPE;
    dp_tensor *const *t = work->operands;
    const dp_tensor *result = softcap_log_softmax(work);
    return dp_escape(gradients(work, DP_TENSORS(result), DP_TENSORS(t[1]), DP_TENSORS(t[0])));
}

dp_tensor *quantize_rows(job *work) {
    const fused_quantize_rows_result results = fused_quantize_rows(work->operands[0]);
    work->further[0] = results.scale;
    return results.q;
}

/* Its results are the operands that it writes. */
dp_tensor *adamw(job *work) {
    dp_tensor *const *t = work->operands;
    if (fused_adamw_(t[0], t[1], t[2], t[3], ADAMW_STEP) != DP_OK) return NULL;
    work->further[0] = dp_ref(t[1]);
    work->further[1] = dp_ref(t[2]);
    return dp_ref(t[0]);
}
