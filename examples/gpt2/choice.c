#include "choice.h"

/* Add -log(-log(u)) to each of some scores, for uniform u, and the chance that one is then the
 * largest is its softmax. Scaling the noise does what dividing the scores would. */
static dp_tensor *draw(const dp_tensor *scores, double temperature) {
    DP_SCOPE;
    const dp_options in_float = {.dtype = DP_F32, .device = dp_device_of(scores)};
    dp_tensor *noise = dp_log(dp_neg(dp_log(dp_rand_ex(dp_sizes(scores), in_float))));
    return dp_escape(
        dp_argmax_ex(dp_sub_ex(scores, noise, dp_float(temperature)), dp_int(0), true));
}

dp_tensor *choose_token(const dp_tensor *logits, double temperature, int64_t top_k) {
    if (temperature == 0) return dp_argmax_ex(logits, dp_int(0), true);
    if (top_k >= dp_numel(logits)) return draw(logits, temperature);
    DP_SCOPE;
    const dp_topk_result best = dp_topk(logits, top_k);
    return dp_escape(dp_gather(best.indices, 0, draw(best.values, temperature)));
}
