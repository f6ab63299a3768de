#include "ops/indexing/nonzero.h"

#include "ops_kernels.h"

dp_tensor *nonzero_impl(const dp_tensor *self, nonzero_stub *kernel) {
    const dp_impl *impl = self->impl;
    if (impl->numel == 0) return dp_new_tensor(DP_INTS(0, impl->ndim), DP_I64, impl->device);
    const dp_tensor *bools = dp_dense(self, DP_BOOL);
    if (!bools) return NULL;
    dp_nonzero_mask mask = {.data = (const uint8_t *)bools->impl->data,
                            .numel = impl->numel,
                            .chunk_count = dp_divide_up(impl->numel, DP_NONZERO_CHUNK),
                            .device = impl->device,
                            .ndim = impl->ndim};
    memcpy(mask.sizes, impl->sizes, impl->ndim * sizeof *mask.sizes);

    const dp_tensor *counts = dp_new_tensor(DP_INTS(mask.chunk_count), DP_I64, impl->device);
    if (!counts || kernel(&(dp_nonzero_job){mask, dp_data(counts), NULL}) != DP_OK) return NULL;
    const dp_tensor *ends = dp_cumsum(counts, 0);
    dp_scalar total;
    if (dp_local_scalar_dense(dp_select(ends, 0, -1), &total) != DP_OK) return NULL;
    dp_tensor *rows = dp_new_tensor(DP_INTS(total.integer, impl->ndim), DP_I64, impl->device);
    if (!rows || rows->impl->numel == 0) return rows;
    return kernel(&(dp_nonzero_job){mask, dp_data(ends), dp_data(rows)}) == DP_OK ? rows : NULL;
}

dp_tensor *nonzero_meta(DP_UNUSED const dp_tensor *self) {
    return DP_FAIL_NULL(DP_ERROR_DEVICE,
                        "the result's shape depends on the data, and a meta tensor has none");
}
