/* cat and stack. */
#include "ops/copy/cat.h"

#include "ops/common/memory_format.h"
#include "ops_kernels.h"

static dp_status check_not_empty(dp_tensors tensors) {
    return tensors.count ? DP_OK : DP_FAIL(DP_ERROR_ARGUMENT, "tensors is an empty list");
}

static bool sizes_match_except(const dp_impl *a, const dp_impl *b, int dim) {
    if (a->ndim != b->ndim) return false;
    for (int each = 0; each < a->ndim; each++)
        if (each != dim && a->sizes[each] != b->sizes[each]) return false;
    return true;
}

dp_status cat_meta(dp_spec *out, dp_tensors tensors, int64_t dim) {
    DP_TRY(check_not_empty(tensors));
    *out = dp_spec_of(DP_INTS(0), DP_ANY_DTYPE);
    int first = -1, at = 0;
    bool channels_last = true;
    for (int i = 0; i < tensors.count; i++) {
        const dp_tensor *each = tensors.tensors[i];
        out->dtype = dp_promote(out->dtype, each->impl->dtype);
        channels_last = channels_last && dp_suggests_channels_last(each->impl);
        if (each->impl->ndim == 0)
            return DP_FAIL(DP_ERROR_SHAPE, "tensor %d has no dimensions; use stack", i);
        if (dp_cat_should_skip(each)) continue;
        if (first < 0) {
            DP_TRY(dp_wrap_dim("dim", dim, each->impl->ndim, &at));
            *out = dp_spec_of(dp_shape_of(each->impl), out->dtype);
            first = i;
        } else if (!sizes_match_except(tensors.tensors[first]->impl, each->impl, at)) {
            return DP_FAIL(DP_ERROR_SHAPE,
                           "tensor %d has shape %s and tensor %d has shape %s; they may differ "
                           "only in dimension %d",
                           first, DP_SHAPE(tensors.tensors[first]), i, DP_SHAPE(each), at);
        } else if (__builtin_add_overflow(out->sizes[at], each->impl->sizes[at], &out->sizes[at])) {
            return DP_FAIL(DP_ERROR_SHAPE,
                           "the sizes of dimension %d add up to more than can be counted", at);
        }
    }
    if (channels_last)
        *out = dp_spec_in_format(dp_int_list(out->sizes, out->ndim), out->dtype, true);
    return DP_OK;
}

dp_status cat_into(dp_tensor *out, dp_tensors tensors, int64_t dim) {
    int64_t start = 0;
    for (int i = 0; i < tensors.count; i++) {
        DP_SCOPE;
        if (tensors.tensors[i]->impl->numel == 0) continue;
        const int64_t length = dp_size(tensors.tensors[i], dim);
        dp_tensor *part = dp_slice(out, dim, dp_int(start), dp_int(start + length));
        DP_TRY(dp_status_of(dp_copy_(part, tensors.tensors[i])));
        start += length;
    }
    return DP_OK;
}

dp_tensor *stack(dp_tensors tensors, int64_t dim) {
    const dp_tensor **layers = dp_scratch(tensors.count, sizeof(dp_tensor *));
    if (!layers || check_not_empty(tensors) != DP_OK) return NULL;
    for (int i = 0; i < tensors.count; i++) {
        if (!dp_same_shape(tensors.tensors[0]->impl, tensors.tensors[i]->impl))
            return DP_FAIL_NULL(DP_ERROR_SHAPE,
                                "tensor 0 has shape %s and tensor %d has shape %s; they must agree",
                                DP_SHAPE(tensors.tensors[0]), i, DP_SHAPE(tensors.tensors[i]));
        layers[i] = dp_unsqueeze(tensors.tensors[i], dim);
    }
    return dp_cat(dp_tensor_list(layers, tensors.count), dim);
}
