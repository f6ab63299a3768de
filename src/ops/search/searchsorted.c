/* searchsorted. */
#include "ops/search/search.h"

#include "ops/common/promotion.h"
#include "ops_kernels.h"
#include <inttypes.h>

static dp_dtype compared_dtype(const dp_tensor *sorted_sequence, const dp_tensor *self) {
    dp_promotion promotion = {0};
    dp_promote_tensor(&promotion, sorted_sequence->impl);
    dp_promote_tensor(&promotion, self->impl);
    return dp_promoted(promotion, false);
}

static dp_status check_shapes(const dp_tensor *sorted_sequence, const dp_tensor *self,
                              const dp_tensor *sorter) {
    const dp_impl *sequence = sorted_sequence->impl, *values = self->impl;
    if (sequence->ndim == 0) return DP_FAIL(DP_ERROR_SHAPE, "sorted_sequence has no dimensions");
    if (sequence->ndim > 1 && !dp_same_ints(dp_int_list(sequence->sizes, sequence->ndim - 1),
                                            dp_int_list(values->sizes, values->ndim - 1)))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "sorted_sequence has shape %s and self has shape %s; unless the former is a "
                       "vector, they may differ only in their last size",
                       DP_SHAPE(sorted_sequence), DP_SHAPE(self));
    if (sorter == DP_NONE) return DP_OK;
    if (!dp_same_shape(sorter->impl, sequence))
        return DP_FAIL(DP_ERROR_SHAPE, "sorter has shape %s; it must be sorted_sequence's %s",
                       DP_SHAPE(sorter), DP_SHAPE(sorted_sequence));
    return dp_check_dtype("sorter", sorter->impl->dtype, DP_DTYPE_BIT(DP_I64));
}

dp_status searchsorted_meta(dp_spec *out, const dp_tensor *sorted_sequence, const dp_tensor *self,
                            bool out_int32, bool right, const char *side, const dp_tensor *sorter) {
    DP_TRY(dp_check_choice("side", side, (const char *const[]){"left", "right", NULL}));
    if (right && dp_is_text(side, "left"))
        return DP_FAIL(DP_ERROR_ARGUMENT, "side is \"left\", but right is true");
    DP_TRY(check_shapes(sorted_sequence, self, sorter));
    const int64_t length = sorted_sequence->impl->sizes[sorted_sequence->impl->ndim - 1];
    if (out_int32 && length > INT32_MAX)
        return DP_FAIL(DP_ERROR_ARGUMENT, "out_int32 is true, but a position may reach %" PRId64,
                       length);
    *out = dp_spec_of(dp_shape_of(self->impl), out_int32 ? DP_I32 : DP_I64);
    if (self->impl->numel == 0) return DP_OK;
    return dp_check_dtype("self", compared_dtype(sorted_sequence, self),
                          DP_INTEGER_DTYPES | DP_FLOATING_DTYPES);
}

static const dp_tensor *sorted_by(const dp_tensor *sequence, const dp_tensor *sorter,
                                  int64_t length) {
    const dp_tensor *is_in_range =
        dp_logical_and(dp_ge_scalar(sorter, dp_int(0)), dp_lt_scalar(sorter, dp_int(length)));
    if (dp_assert_async_msg(dp_all(is_in_range), "sorter holds an index that is out of range") !=
        DP_OK)
        return NULL;
    return dp_gather(sequence, -1, sorter);
}

dp_status searchsorted_impl(dp_tensor *out, const dp_tensor *sorted_sequence, const dp_tensor *self,
                            DP_UNUSED bool out_int32, bool right, const char *side,
                            const dp_tensor *sorter, search_stub *kernel) {
    const dp_impl *output = out->impl;
    const int ndim = sorted_sequence->impl->ndim;
    const int64_t length = sorted_sequence->impl->sizes[ndim - 1];
    if (output->numel == 0) return DP_OK;
    if (length == 0) return dp_status_of(dp_zero_(out));
    const dp_dtype dtype = compared_dtype(sorted_sequence, self);
    if (sorter != DP_NONE) sorted_sequence = sorted_by(sorted_sequence, sorter, length);
    DP_TRY(dp_status_of(sorted_sequence = dp_dense(sorted_sequence, dtype)));
    DP_TRY(dp_status_of(self = dp_dense(self, dtype)));
    const dp_search_job job = {.device = output->device,
                               .sequence = sorted_sequence->impl->data,
                               .values = self->impl->data,
                               .positions = output->data,
                               .element_size = dp_element_size(dtype),
                               .length = length,
                               .count = output->numel,
                               .count_in_line = ndim > 1 ? output->sizes[ndim - 1] : output->numel,
                               .position_dtype = output->dtype,
                               .order = dp_sort_order_of(dtype, false),
                               .right = right || dp_is_text(side, "right")};
    return kernel(&job);
}
