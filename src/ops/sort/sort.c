#include "ops/sort/sort.h"

#include "ops_kernels.h"
#include <inttypes.h>
#include <libdispatch/kernel/copy.h>

dp_status sort_meta(dp_spec *values, dp_spec *indices, const dp_tensor *self, int64_t dim,
                    DP_UNUSED bool descending) {
    int index;
    *values = dp_spec_of(dp_shape_of(self->impl), self->impl->dtype);
    *indices = dp_spec_of(dp_shape_of(self->impl), DP_I64);
    return dp_wrap_dim("dim", dim, self->impl->ndim, &index);
}

dp_status topk_meta(dp_spec *values, dp_spec *indices, const dp_tensor *self, int64_t k,
                    int64_t dim, DP_UNUSED bool largest, DP_UNUSED bool sorted) {
    const dp_impl *input = self->impl;
    int index;
    DP_TRY(dp_check_dtype("self", input->dtype, DP_INTEGER_DTYPES | DP_FLOATING_DTYPES));
    DP_TRY(dp_wrap_dim("dim", dim, input->ndim, &index));
    const int64_t length = input->ndim ? input->sizes[index] : 1;
    if (k < 0 || k > length)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "k is %" PRId64 "; it must be from 0 to %" PRId64
                       ", since self has shape %s and dim is %" PRId64,
                       k, length, DP_SHAPE(self), dim);
    *values = dp_spec_of(dp_shape_of(input), input->dtype);
    if (input->ndim) values->sizes[index] = k;
    *indices = *values;
    indices->dtype = DP_I64;
    return DP_OK;
}

static uint64_t bits_of_infinity(dp_dtype dtype) {
    switch (dtype) {
    case DP_F16: return 0x7c00;
    case DP_BF16: return 0x7f80;
    case DP_F32: return 0x7f800000;
    case DP_F64: return 0x7ff0000000000000;
    default: return 0;
    }
}

dp_sort_order dp_sort_order_of(dp_dtype dtype, bool descending) {
    const uint64_t all = UINT64_MAX >> (64 - 8 * dp_element_size(dtype));
    const bool is_signed = dtype != DP_BOOL && dtype != DP_U8;
    return (dp_sort_order){all, is_signed ? all / 2 + 1 : 0, bits_of_infinity(dtype),
                           descending ? all : 0};
}

/* Takes as many elements as `values` has room for. */
dp_status sort_impl(dp_tensor *values, dp_tensor *indices, const dp_tensor *self, int64_t dim,
                    bool descending, sort_stub *kernel) {
    const dp_dtype dtype = self->impl->dtype;
    if (values->impl->numel == 0) return DP_OK;
    self = dp_dense(self, dtype);
    DP_TRY(dp_status_of(self));
    const dp_sort_job job = {.device = self->impl->device,
                             .input = self->impl->data,
                             .values = values->impl->data,
                             .indices = (int64_t *)indices->impl->data,
                             .element_size = dp_element_size(dtype),
                             .count = dp_lines_along(values->impl, dim).length,
                             .lines = dp_lines_along(self->impl, dim),
                             .order = dp_sort_order_of(dtype, descending)};
    return kernel(&job);
}

dp_status topk_impl(dp_tensor *values, dp_tensor *indices, const dp_tensor *self,
                    DP_UNUSED int64_t k, int64_t dim, bool largest, DP_UNUSED bool sorted,
                    sort_stub *kernel) {
    return sort_impl(values, indices, self, dim, largest, kernel);
}
