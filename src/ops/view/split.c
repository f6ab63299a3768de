/* split, split_with_sizes and tensor_split. */
#include "ops_kernels.h"
#include "tensor/dims.h"

#include <inttypes.h>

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
    const dp_tensor **parts = dp_scratch(split_sizes.count, sizeof(dp_tensor *));
    if (!parts) return dp_failed_list();
    for (int i = 0; i < split_sizes.count; start += split_sizes.ints[i++]) {
        parts[i] = slice_view(self, dim, dp_int(start), dp_int(start + split_sizes.ints[i]), 1);
        if (!parts[i]) return dp_failed_list();
    }
    return dp_new_list(dp_tensor_list(parts, split_sizes.count));
}

static dp_status count_parts(int64_t size, int64_t split_size, int *count) {
    if (split_size < 0 || (split_size == 0 && size != 0))
        return DP_FAIL(DP_ERROR_ARGUMENT, "split_size is %" PRId64 "; it must be positive",
                       split_size);
    const int64_t parts = size ? dp_divide_up(size, split_size) : 1;
    if (parts > INT32_MAX)
        return DP_FAIL(DP_ERROR_SHAPE, "%" PRId64 " pieces are more than a list holds", parts);
    *count = (int)parts;
    return DP_OK;
}

dp_tensors split(const dp_tensor *self, int64_t split_size, int64_t dim) {
    int64_t size;
    int count;
    if (size_along(self, dim, &size) != DP_OK || count_parts(size, split_size, &count) != DP_OK)
        return dp_failed_list();
    int64_t *lengths = dp_scratch(count, sizeof *lengths);
    if (!lengths) return dp_failed_list();
    for (int i = 0; i < count; i++) lengths[i] = dp_min_i64(split_size, size - i * split_size);
    return dp_split_with_sizes(self, dp_int_list(lengths, count), dim);
}

/* Slices that do not overlap are one split, whose backward is one concatenation. Unlike the parts
 * of a split, PyTorch lets autograd record a write to them. */
static dp_tensors split_into_writable(const dp_tensor *self, dp_ints lengths, int64_t dim) {
    const dp_tensors parts = dp_split_with_sizes(self, lengths, dim);
    for (int i = 0; i < parts.count; i++)
        parts.tensors[i]->impl->is_multi_output_view &= self->impl->is_multi_output_view;
    return parts;
}

dp_tensors tensor_split_indices(const dp_tensor *self, dp_ints indices, int64_t dim) {
    int64_t size, *lengths = dp_scratch(indices.count + INT64_C(1), sizeof *lengths);
    const dp_tensor **slices = dp_scratch(indices.count + INT64_C(1), sizeof(dp_tensor *));
    if (!lengths || !slices || size_along(self, dim, &size) != DP_OK) return dp_failed_list();
    const int count = indices.count + 1;
    for (int i = 0; i < count; i++) {
        const dp_scalar start = dp_int(i > 0 ? indices.ints[i - 1] : 0);
        const dp_scalar end = dp_int(i < indices.count ? indices.ints[i] : size);
        if (!(slices[i] = dp_slice(self, dim, start, end))) return dp_failed_list();
        lengths[i] = dp_size(slices[i], dim);
    }
    if ((dp_keys_of(self) & DP_AUTOGRAD_KEYS) && adds_up_to(dp_int_list(lengths, count), size))
        return split_into_writable(self, dp_int_list(lengths, count), dim);
    return dp_new_list(dp_tensor_list(slices, count));
}
