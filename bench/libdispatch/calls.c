/* The functions that rows name, through libdispatch's public API. libtorch/calls.h has the same. */
#include "job.h"

#include <string.h>

enum { CHAIN_LENGTH = 128 };

static dp_tensor *backward(dp_tensor *const *t) {
    DP_SCOPE;
    dp_tensor *loss = dp_sum(dp_add(dp_mul(t[0], t[1]), t[2]));
    return dp_backward(loss) == DP_OK ? dp_escape(loss) : NULL;
}

static dp_tensor *add_boxed(dp_tensor *const *t) {
    static _Thread_local const dp_op *op;
    if (!op) op = dp_find("aten::add.Tensor");
    const dp_value arguments[] = {dp_tensor_value(t[0]), dp_tensor_value(t[1]), dp_int(1)};
    dp_value result;
    return dp_call(op, arguments, 3, &result, 1) == DP_OK ? result.tensor : NULL;
}

static dp_tensor *mlp_step(dp_tensor *const *t) {
    DP_SCOPE;
    dp_tensor *scores = dp_linear(dp_relu(dp_linear(t[4], t[0], t[1])), t[2], t[3]);
    dp_tensor *loss = dp_cross_entropy_loss(scores, t[5]);
    if (dp_backward(loss) != DP_OK) return NULL;
    DP_NO_GRAD;
    for (int i = 0; i < 4; i++)
        if (dp_zero_grad(dp_sub_ex_(t[i], dp_grad(t[i]), dp_float(0.01))) != DP_OK) return NULL;
    return dp_escape(loss);
}

static dp_tensor *mish_backward(dp_tensor *const *t) {
    DP_SCOPE;
    if (dp_backward_ex(dp_mish(t[0]), t[1], 0) != DP_OK) return NULL;
    dp_tensor *gradient = dp_grad(t[0]);
    return dp_zero_grad(t[0]) == DP_OK ? dp_escape(gradient) : NULL;
}

/* It is made once, as in training. */
static dp_tensor *sparse_matrix(job *work) {
    if (work->matrix) return work->matrix;
    DP_SCOPE;
    dp_tensor *const *t = work->operands;
    const dp_options on_cpu = {.device = dp_cpu()};
    const dp_ints shape = DP_INTS(dp_size(t[2], 0), dp_size(t[2], 0));
    dp_tensor *matrix = dp_sparse_coo_tensor(dp_to(t[0], on_cpu), dp_to(t[1], on_cpu), shape);
    matrix = dp_to(dp_coalesce(matrix), (dp_options){.device = dp_device_of(t[2])});
    return work->matrix = dp_keep(matrix);
}

/* The weight is packed once, as for inference. */
static dp_tensor *packed_linear(job *work) {
    dp_tensor *const *t = work->operands;
    if (!work->matrix) work->matrix = dp_keep(dp_pack_weight(t[1]));
    return dp_packed_linear(t[0], work->matrix, dp_size(t[1], 0), DP_NONE);
}

/* Every link lives until the scope ends. */
static dp_tensor *chain_in_scope(dp_tensor *const *t) {
    DP_SCOPE;
    dp_tensor *link = t[0];
    for (int i = 0; i < CHAIN_LENGTH; i++) link = dp_add(link, t[1]);
    return dp_escape(link);
}

static dp_tensor *chain_released(dp_tensor *const *t) {
    dp_tensor *link = dp_ref(t[0]);
    for (int i = 0; i < CHAIN_LENGTH; i++) {
        dp_tensor *next = dp_add(link, t[1]);
        dp_release(link);
        link = next;
    }
    return link;
}

#define FUNCTIONS(X)                                                                               \
    X(add, dp_add(t[0], t[1]))                                                                     \
    X(add_out, dp_add_out(t[2], t[0], t[1]) ? DP_NONE : NULL)                                      \
    X(add_boxed, add_boxed(t))                                                                     \
    X(mul, dp_mul(t[0], t[1]))                                                                     \
    X(mm, dp_mm(t[0], t[1]))                                                                       \
    X(linear, dp_linear(t[0], t[1], DP_NONE))                                                      \
    X(packed_linear, packed_linear(work))                                                          \
    X(addmm, dp_addmm(t[0], t[1], t[2]))                                                           \
    X(transpose, dp_transpose(t[0], 0, 1))                                                         \
    X(contiguous, dp_contiguous(t[0]))                                                             \
    X(exp, dp_exp(t[0]))                                                                           \
    X(gelu, dp_gelu(t[0]))                                                                         \
    X(mish, dp_mish(t[0]))                                                                         \
    X(mish_backward, mish_backward(t))                                                             \
    X(sum, dp_sum(t[0]))                                                                           \
    X(sum_dim0, dp_sum_dim(t[0], DP_INTS(0)))                                                      \
    X(row_sums, dp_sum_dim(t[0], DP_INTS(-1)))                                                     \
    X(row_maxima, dp_amax(t[0], DP_INTS(-1)))                                                      \
    X(softmax, dp_softmax(t[0], -1))                                                               \
    X(layer_norm, dp_layer_norm(t[0], dp_sizes(t[1]), t[1], t[2]))                                 \
    X(backward, backward(t))                                                                       \
    X(mlp_step, mlp_step(t))                                                                       \
    X(sparse_product, dp_mm(sparse_matrix(work), t[2]))                                            \
    X(chain_in_scope, chain_in_scope(t))                                                           \
    X(chain_released, chain_released(t))                                                           \
    X(add_rms_norm, add_rms_norm(work))                                                            \
    X(add_rms_norm_backward, add_rms_norm_backward(work))                                          \
    X(rope, rope(work))                                                                            \
    X(rope_backward, rope_backward(work))                                                          \
    X(softcap_log_softmax, softcap_log_softmax(work))                                              \
    X(softcap_log_softmax_backward, softcap_log_softmax_backward(work))                            \
    X(quantize_rows, quantize_rows(work))                                                          \
    X(adamw_, adamw(work))                                                                         \
    X(convolutions, convolutions(work))                                                            \
    X(convolutions_backward, convolutions_backward(work))                                          \
    X(batch_norm, batch_norm(work))                                                                \
    X(group_norm, group_norm(work))                                                                \
    X(max_pool, max_pool(work))                                                                    \
    X(avg_pool, avg_pool(work))                                                                    \
    X(nearest, nearest(work))                                                                      \
    X(bilinear, bilinear(work))                                                                    \
    X(lstm, lstm(work))                                                                            \
    X(batch_norm_backward, with_backward(work, batch_norm))                                        \
    X(group_norm_backward, with_backward(work, group_norm))                                        \
    X(max_pool_backward, with_backward(work, max_pool))                                            \
    X(avg_pool_backward, with_backward(work, avg_pool))                                            \
    X(bilinear_backward, with_backward(work, bilinear))                                            \
    X(index, index_by_tensors(work))                                                               \
    X(index_put_, index_put(work))                                                                 \
    X(gru_cell, dp_gru_cell(t[0], t[1], t[2], t[3], t[4], t[5]))                                   \
    X(causal_attention, causal_attention(work))                                                    \
    X(causal_attention_backward, with_backward(work, causal_attention))                            \
    X(masked_attention, masked_attention(work))                                                    \
    X(grouped_attention, grouped_attention(work))                                                  \
    X(gpt2_train_, gpt2_train(work))                                                               \
    X(gpt2, gpt2_step(work, false))                                                                \
    X(gpt2_fixed, gpt2_step(work, true))

#define DEFINE(name, call)                                                                         \
    static dp_tensor *call_##name(job *work) {                                                     \
        __attribute__((unused)) dp_tensor *const *t = work->operands;                              \
        return call;                                                                               \
    }
FUNCTIONS(DEFINE)

#define ENTRY(name, call) {#name, call_##name},
static const struct {
    const char *name;
    job_function *function;
} functions[] = {FUNCTIONS(ENTRY)};

job_function *find_function(const char *name) {
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (strcmp(functions[i].name, name) == 0) return functions[i].function;
    return NULL;
}
