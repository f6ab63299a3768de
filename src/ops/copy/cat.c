/* Joining tensors along a dimension, and cutting one into pieces. */
#include "ops/copy/cat.h"

#include "ops_kernels.h"
#include "tensor/dims.h"

#include <inttypes.h>

static dp_status check_not_empty(dp_tensors tensors) {
    return tensors.count ? DP_OK : DP_FAIL(DP_ERROR_ARGUMENT, "tensors is an empty list");
}

static bool agrees_but_for(const dp_impl *a, const dp_impl *b, int dim) {
    if (a->ndim != b->ndim) return false;
    for (int each = 0; each < a->ndim; each++)
        if (each != dim && a->sizes[each] != b->sizes[each]) return false;
    return true;
}

dp_status cat_meta(dp_spec *out, dp_tensors tensors, int64_t dim) {
    DP_TRY(check_not_empty(tensors));
    *out = dp_spec_of(DP_INTS(0), DP_ANY_DTYPE);
    int first = -1, at = 0;
    for (int i = 0; i < tensors.count; i++) {
        const dp_tensor *each = tensors.tensors[i];
        out->dtype = dp_promote(out->dtype, each->impl->dtype);
        if (each->impl->ndim == 0)
            return DP_FAIL(DP_ERROR_SHAPE, "tensor %d has no dimensions; use stack", i);
        if (dp_joins_anything(each)) continue;
        if (first < 0) {
            DP_TRY(dp_wrap_dim("dim", dim, each->impl->ndim, &at));
            *out = dp_spec_of(dp_shape_of(each->impl), out->dtype);
            first = i;
        } else if (!agrees_but_for(tensors.tensors[first]->impl, each->impl, at)) {
            return DP_FAIL(DP_ERROR_SHAPE,
                           "tensor %d has shape %s and tensor %d has shape %s; they may differ "
                           "only in dimension %d",
                           first, DP_SHAPE(tensors.tensors[first]), i, DP_SHAPE(each), at);
        } else if (__builtin_add_overflow(out->sizes[at], each->impl->sizes[at], &out->sizes[at])) {
            return DP_FAIL(DP_ERROR_SHAPE,
                           "the sizes of dimension %d add up to more than can be counted", at);
        }
    }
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

static dp_status size_along(const dp_tensor *self, int64_t dim, int64_t *size) {
    int at;
    DP_TRY(dp_find_dim(self, dim, &at));
    *size = self->impl->sizes[at];
    return DP_OK;
}

static bool adds_up_to(dp_ints lengths, int64_t total) {
    for (int i = 0; i < lengths.count; total -= lengths.ints[i++])
        if (lengths.ints[i] < 0 || lengths.ints[i] > total) return false;
    return total == 0;
}

dp_tensors split_views(const dp_tensor *self, dp_ints split_sizes, int64_t dim) {
    int64_t size, start = 0;
    if (size_along(self, dim, &size) != DP_OK) return dp_failed_list();
    if (!adds_up_to(split_sizes, size)) {
        dp_set_error(DP_ERROR_SHAPE,
                     "split_sizes is %s; they must be lengths that add up to %" PRId64,
                     dp_value_text(split_sizes).text, size);
        return dp_failed_list();
    }
    const dp_tensor **pieces = dp_scratch(split_sizes.count, sizeof(dp_tensor *));
    if (!pieces) return dp_failed_list();
    for (int i = 0; i < split_sizes.count; start += split_sizes.ints[i++]) {
        pieces[i] = slice_view(self, dim, dp_int(start), dp_int(start + split_sizes.ints[i]), 1);
        if (!pieces[i]) return dp_failed_list();
    }
    return dp_new_list(dp_tensor_list(pieces, split_sizes.count));
}

static dp_status count_pieces(int64_t size, int64_t split_size, int *count) {
    if (split_size < 0 || (split_size == 0 && size != 0))
        return DP_FAIL(DP_ERROR_ARGUMENT, "split_size is %" PRId64 "; it must be positive",
                       split_size);
    const int64_t pieces = size ? dp_divide_up(size, split_size) : 1;
    if (pieces > INT32_MAX)
        return DP_FAIL(DP_ERROR_SHAPE, "%" PRId64 " pieces are more than a list holds", pieces);
    *count = (int)pieces;
    return DP_OK;
}

dp_tensors split(const dp_tensor *self, int64_t split_size, int64_t dim) {
    int64_t size;
    int count;
    if (size_along(self, dim, &size) != DP_OK || count_pieces(size, split_size, &count) != DP_OK)
        return dp_failed_list();
    int64_t *lengths = dp_scratch(count, sizeof *lengths);
    if (!lengths) return dp_failed_list();
    for (int i = 0; i < count; i++) lengths[i] = dp_min_i64(split_size, size - i * split_size);
    return dp_split_with_sizes(self, dp_int_list(lengths, count), dim);
}
