/* pack_weight and packed_linear. The CPU has a fused kernel, and anything else unpacks the weight.
 */
#include "ops/matmul/packed_weight.h"

#include "ops_kernels.h"
#include <inttypes.h>
#include <libdispatch/internal/arguments.h>

dp_tensor *pack_weight(const dp_tensor *weight) {
    const dp_impl *w = weight->impl;
    if (w->ndim != 2)
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "weight has shape %s; it must be out x in",
                            DP_SHAPE(weight));
    if (dp_check_dtype("weight", w->dtype, DP_FLOATING_DTYPES) != DP_OK) return NULL;
    const int64_t width = dp_panel_width(w->dtype), panels = dp_divide_up(w->sizes[0], width);
    const int64_t padding = (width - w->sizes[0] % width) % width;
    if (padding) weight = dp_constant_pad_nd(weight, DP_INTS(0, 0, 0, padding));
    const dp_tensor *bands = dp_reshape(weight, DP_INTS(panels, width, w->sizes[1]));
    return dp_clone_ex(dp_transpose(bands, 1, 2), DP_CONTIGUOUS_FORMAT);
}

static dp_tensor *activate(dp_tensor *x, const char *activation) {
    if (dp_is_text(activation, "relu")) return dp_relu(x);
    if (dp_is_text(activation, "silu")) return dp_silu(x);
    if (dp_is_text(activation, "gelu")) return dp_gelu(x);
    return dp_is_text(activation, "gelu_tanh") ? dp_gelu_ex(x, "tanh") : x;
}

dp_status dp_check_packed_linear(const dp_tensor *input, const dp_tensor *packed,
                                 int64_t out_features, const dp_tensor *bias,
                                 const char *activation) {
    static const char *const activations[] = {"none", "relu", "gelu", "gelu_tanh", "silu", NULL};
    const dp_impl *x = input->impl, *w = packed->impl;
    if (w->ndim != 3 || w->sizes[2] == 0)
        return DP_FAIL(DP_ERROR_SHAPE, "packed has shape %s; it must be a result of pack_weight",
                       DP_SHAPE(packed));
    /* Only the number of panels is stored, and not how much of the last one is padding. */
    const int64_t most = w->sizes[0] * w->sizes[2], least = dp_max_i64(most - w->sizes[2] + 1, 0);
    if (out_features < least || out_features > most)
        return DP_FAIL(DP_ERROR_SHAPE,
                       "out_features is %" PRId64 ", but packed holds a weight of %" PRId64
                       " to %" PRId64 " rows",
                       out_features, least, most);
    if (x->ndim == 0 || x->sizes[x->ndim - 1] != w->sizes[1])
        return DP_FAIL(DP_ERROR_SHAPE,
                       "input has shape %s; it must end with the weight's in_features, %" PRId64,
                       DP_SHAPE(input), w->sizes[1]);
    DP_TRY(dp_check_dtype("input", x->dtype, DP_FLOATING_DTYPES));
    DP_TRY(dp_check_same_dtype("input", input, "packed", packed));
    if (bias != DP_NONE) {
        if (!dp_same_ints(dp_shape_of(bias->impl), DP_INTS(out_features)))
            return DP_FAIL(DP_ERROR_SHAPE,
                           "bias has shape %s; it must be a vector of out_features, %" PRId64,
                           DP_SHAPE(bias), out_features);
        DP_TRY(dp_check_same_dtype("input", input, "bias", bias));
    }
    return dp_check_choice("activation", activation, activations);
}

dp_tensor *packed_linear_unfused(const dp_tensor *input, const dp_tensor *packed,
                                 int64_t out_features, const dp_tensor *bias,
                                 const char *activation) {
    if (dp_check_packed_linear(input, packed, out_features, bias, activation) != DP_OK) return NULL;
    const int64_t *sizes = packed->impl->sizes;
    const dp_tensor *padded =
        dp_reshape(dp_transpose(packed, 1, 2), DP_INTS(sizes[0] * sizes[2], sizes[1]));
    return activate(dp_linear(input, dp_narrow(padded, 0, 0, out_features), bias), activation);
}
