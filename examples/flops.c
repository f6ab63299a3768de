/* A mode that counts the arithmetic in matrix products, forward and backward.
 *
 * The model here is on the Meta device, whose tensors have shapes and no data. So its half a
 * gigabyte of weights take no memory, and its step no time. */
#include <inttypes.h>
#include <libdispatch/kernel.h>
#include <libdispatch/libdispatch.h>
#include <stdio.h>

/* Serves mm and addmm. In both, the last tensor is the right factor. */
static dp_status count_product(const dp_op *op, dp_context context, const dp_value *arguments,
                               dp_value *results) {
    DP_TRY(dp_call_beneath(op, context, arguments, results));
    const dp_tensor *right = arguments[op == dp_find("aten::mm") ? 1 : 2].tensor;
    int64_t *flops = context.kernel->user;
    *flops += 2 * dp_numel(results[0].tensor) * dp_size(right, 0);
    return DP_OK;
}

/* Every other operator falls through the mode, at no cost. */
static dp_status make_counter(dp_key *mode, int64_t *flops) {
    DP_TRY(dp_claim_mode("CountFlops", mode));
    DP_TRY(dp_status_of(
        dp_register_boxed(dp_find("aten::mm"), *mode, "count_product", count_product, flops)));
    return dp_status_of(
        dp_register_boxed(dp_find("aten::addmm"), *mode, "count_product", count_product, flops));
}

static dp_tensor *layer(const dp_tensor *x, int64_t outputs) {
    const dp_options nowhere = {.device = dp_meta()};
    dp_tensor *weight = dp_require_grad(dp_zeros_ex(DP_INTS(outputs, dp_size(x, 1)), nowhere));
    return dp_linear(x, weight, dp_require_grad(dp_zeros_ex(DP_INTS(outputs), nowhere)));
}

static dp_status count_one_step(void) {
    static int64_t flops;
    dp_key mode;
    DP_TRY(make_counter(&mode, &flops));

    DP_SCOPE;
    DP_INCLUDE_KEYS(DP_KEY_BIT(mode)); /* on this thread, to the end of the block */
    dp_tensor *x = dp_zeros_ex(DP_INTS(1024, 4096), (dp_options){.device = dp_meta()});
    dp_tensor *loss = dp_mean(layer(dp_relu(layer(x, 16384)), 4096));
    DP_TRY(dp_status_of(loss));
    const int64_t forward = flops;
    DP_TRY(dp_backward(loss));
    printf("forward: %" PRId64 " FLOPs\nbackward: %" PRId64 " FLOPs\n", forward, flops - forward);
    return DP_OK;
}

int main(void) {
    if (count_one_step() == DP_OK) return 0;
    fprintf(stderr, "%s\n", dp_error_message());
    return 1;
}
