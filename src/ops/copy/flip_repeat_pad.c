/* flip, repeat and constant_pad_nd. */
#include "ops/common/memory_format.h"
#include "ops_kernels.h"
#include "tensor/dims.h"

dp_tensor *flip(const dp_tensor *self, dp_ints dims) {
    const dp_impl *impl = self->impl;
    uint32_t named;
    if (dp_mask_of_dims("dims", dims, impl->ndim, &named) != DP_OK) return NULL;
    dp_tensor *flipped = NULL;
    for (int dim = 0; dim < impl->ndim && impl->numel > 0; dim++) {
        if (!(named >> dim & 1) || impl->sizes[dim] == 1) continue;
        const dp_tensor *order =
            dp_arange_start_step_ex(dp_int(impl->sizes[dim] - 1), dp_int(-1), dp_int(-1),
                                    (dp_options){.device = impl->device});
        dp_tensor *next = dp_index_select(flipped ? flipped : self, dim, order);
        dp_release(flipped);
        flipped = next;
        if (!flipped) return NULL;
    }
    return flipped ? flipped : dp_clone(self);
}

/* Repeats one dimension at a time, since repeating them all at once would take twice as many
 * dimensions as self has. */
dp_tensor *repeat(const dp_tensor *self, dp_ints repeats) {
    const int added = repeats.count - self->impl->ndim;
    int64_t sizes[DP_MAX_DIMS], numel;
    if (added < 0)
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "repeats is %s, which is too few for shape %s",
                            dp_value_text(repeats).text, DP_SHAPE(self));
    if (dp_check_sizes(repeats, &numel) != DP_OK) return NULL;
    for (int dim = 0; dim < repeats.count; dim++)
        if (__builtin_mul_overflow(dim < added ? 1 : self->impl->sizes[dim - added],
                                   repeats.ints[dim], &sizes[dim]))
            return DP_FAIL_NULL(DP_ERROR_SHAPE,
                                "repeats is %s, which gives more elements than can be counted",
                                dp_value_text(repeats).text);
    const dp_ints shape = dp_int_list(sizes, repeats.count);
    if (dp_check_sizes(shape, &numel) != DP_OK) return NULL;
    if (numel == 0) return dp_view(dp_clone(dp_narrow(dp_flatten(self), 0, 0, 0)), shape);

    const dp_tensor *tiled = self;
    int64_t inner = 1;
    for (int dim = repeats.count - 1; dim >= 0; dim--) {
        inner *= sizes[dim] / repeats.ints[dim];
        if (repeats.ints[dim] == 1) continue;
        tiled =
            dp_expand(dp_reshape(tiled, DP_INTS(-1, 1, inner)), DP_INTS(-1, repeats.ints[dim], -1));
        inner *= repeats.ints[dim];
    }
    return dp_view(dp_clone_ex(tiled, DP_CONTIGUOUS_FORMAT), shape);
}

dp_tensor *constant_pad_nd(const dp_tensor *self, dp_ints pad, dp_scalar value) {
    const int last = self->impl->ndim - 1;
    if (pad.count % 2 || pad.count / 2 > last + 1)
        return DP_FAIL_NULL(
            DP_ERROR_SHAPE,
            "pad is %s; it must have a pair for each of the last dimensions of shape %s",
            dp_value_text(pad).text, DP_SHAPE(self));
    dp_spec padded = dp_spec_of(dp_peek_sizes(self), self->impl->dtype);
    const dp_tensor *kept = self;
    bool grows = false;
    for (int i = 0; i < pad.count; i += 2) {
        int64_t *size = &padded.sizes[last - i / 2], length = *size;
        const int64_t before = pad.ints[i], after = pad.ints[i + 1];
        if (before < -length || dp_min_i64(after, 0) < -(length + dp_min_i64(before, 0)) ||
            __builtin_add_overflow(*size, before, size) ||
            __builtin_add_overflow(*size, after, size))
            return DP_FAIL_NULL(DP_ERROR_SHAPE,
                                "pad is %s, which does not fit dimension %d of shape %s",
                                dp_value_text(pad).text, last - i / 2, DP_SHAPE(self));
        length += dp_min_i64(before, 0) + dp_min_i64(after, 0);
        kept = dp_narrow(kept, last - i / 2, dp_max_i64(-before, 0), length);
        grows |= before > 0 || after > 0;
    }
    if (!grows || !kept) return dp_clone(kept);

    dp_tensor *whole =
        dp_fill_(dp_new_in_format(dp_int_list(padded.sizes, padded.ndim), padded.dtype,
                                  self->impl->device, dp_suggests_channels_last(self->impl)),
                 value);
    dp_tensor *middle = whole;
    for (int i = 0; i < pad.count; i += 2)
        middle = dp_narrow(middle, last - i / 2, dp_max_i64(pad.ints[i], 0),
                           dp_size(kept, last - i / 2));
    if (whole && whole->impl->numel == 0)
        return dp_copy_(whole, dp_view(dp_narrow(dp_flatten(kept), 0, 0, 0), dp_peek_sizes(whole)));
    return dp_copy_(middle, kept) ? whole : NULL;
}
