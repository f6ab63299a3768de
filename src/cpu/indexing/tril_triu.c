/* tril_ and triu_. */
#include "ops_kernels.h"

typedef struct band {
    const dp_impl *matrices;
    int64_t first, last;
} band;

static void clear_rows(int64_t begin, int64_t end, void *context) {
    const band *cleared = context;
    const dp_impl *impl = cleared->matrices;
    const int column_dim = impl->ndim - 1, row_dim = impl->ndim - 2;
    const int64_t size = dp_element_size(impl->dtype);
    dp_number zero = {.i64 = 0};
    const dp_span zeros = {(char *)&zero, 0, impl->dtype};
    for (int64_t each = begin; each < end; each++) {
        const int64_t row = each % impl->sizes[row_dim];
        const int64_t first = dp_max_i64(row + cleared->first, 0);
        const int64_t last = dp_min_i64(row + cleared->last, impl->sizes[column_dim] - 1);
        if (first > last) continue;
        int64_t offset = first * impl->strides[column_dim], rest = each;
        for (int dim = row_dim; rest > 0; rest /= impl->sizes[dim--])
            offset += rest % impl->sizes[dim] * impl->strides[dim];
        const dp_span part = {impl->data + offset * size, impl->strides[column_dim] * size,
                              impl->dtype};
        dp_cpu_convert(&part, &zeros, last - first + 1);
    }
}

dp_status zero_diagonals_cpu(dp_tensor *self, int64_t first, int64_t last) {
    const dp_impl *matrices = self->impl;
    const int64_t columns = matrices->sizes[matrices->ndim - 1];
    dp_parallel_for(matrices->numel / columns, dp_divide_up(DP_GRAIN, columns), clear_rows,
                    &(band){matrices, first, last});
    return DP_OK;
}
