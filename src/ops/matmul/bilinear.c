/* The two contractions of bilinear and its gradients. Each row of the batch needs a matrix as an
 * intermediate result, so the rows are taken in blocks. 16-bit floats are computed in float32. */
#include "ops_kernels.h"

enum { LEAST_BLOCK = 1 << 20 }; /* elements */

/* A block's matrices may take as much memory as the weight, which has `depth` of them. Matrices
 * that take no memory are all one block, however many there are. */
static int64_t rows_per_block(dp_device device, int64_t matrix_numel, int64_t depth) {
    if (matrix_numel == 0 || device.type == DP_META) return INT64_MAX;
    return dp_max_i64(LEAST_BLOCK / matrix_numel, dp_max_i64(depth, 1));
}

static const dp_tensor *widened(const dp_tensor *tensor) {
    const dp_dtype dtype = tensor->impl->dtype;
    return dp_is_floating(dtype) ? dp_to_dtype(tensor, dp_compute_dtype(dtype)) : tensor;
}

static const dp_tensor *block_of(const dp_tensor *matrix, int64_t start, int64_t rows) {
    const dp_tensor *block = dp_narrow(matrix, 0, start, rows);
    return block ? widened(block) : NULL;
}

static dp_status check_rows(const char *name, const dp_tensor *rows, const dp_tensor *model) {
    if (rows->impl->ndim != 2 || rows->impl->sizes[0] != dp_size(model, 0))
        return DP_FAIL(DP_ERROR_SHAPE, "%s has shape %s; it must have a row for each of the batch",
                       name, DP_SHAPE(rows));
    return dp_check_same_dtype("the first input", model, name, rows);
}

dp_tensor *bilinear_forms(const dp_tensor *input1, const dp_tensor *input2,
                          const dp_tensor *weight) {
    if (check_rows("input1", input1, input1) != DP_OK ||
        check_rows("input2", input2, input1) != DP_OK ||
        dp_check_same_dtype("input1", input1, "weight", weight) != DP_OK)
        return NULL;
    if (weight->impl->ndim != 3)
        return DP_FAIL_NULL(DP_ERROR_SHAPE, "weight has shape %s; it must have 3 dimensions",
                            DP_SHAPE(weight));
    const int64_t batch = input1->impl->sizes[0], *sizes = weight->impl->sizes;
    const dp_tensor *stacked = dp_flatten_ex(widened(weight), 0, 1);
    dp_tensor *out = dp_empty_ex(DP_INTS(batch, sizes[0]), dp_options_of(input1), DP_ANY_FORMAT);
    if (!stacked || !out) return NULL;
    const int64_t most = rows_per_block(out->impl->device, sizes[0] * sizes[1], sizes[2]);
    for (int64_t start = 0, rows; start < batch; start += rows) {
        DP_SCOPE;
        rows = dp_min_i64(batch - start, most);
        const dp_tensor *matrices =
            dp_view(dp_linear(block_of(input2, start, rows), stacked, DP_NONE),
                    DP_INTS(rows, sizes[0], sizes[1]));
        const dp_tensor *forms = dp_bmm(matrices, dp_unsqueeze(block_of(input1, start, rows), 2));
        if (!dp_copy_(dp_narrow(out, 0, start, rows), dp_squeeze_dim(forms, 2))) return NULL;
    }
    return out;
}

dp_tensor *sum_of_outer_products(const dp_tensor *first, const dp_tensor *second,
                                 const dp_tensor *third) {
    if (check_rows("first", first, first) != DP_OK ||
        check_rows("second", second, first) != DP_OK || check_rows("third", third, first) != DP_OK)
        return NULL;
    const dp_impl *model = first->impl;
    const dp_ints sizes = DP_INTS(model->sizes[1], second->impl->sizes[1], third->impl->sizes[1]);
    dp_tensor *sums = dp_zeros_ex(
        sizes, (dp_options){.dtype = dp_compute_dtype(model->dtype), .device = model->device});
    dp_tensor *stacked = dp_flatten_ex(sums, 0, 1);
    if (!stacked) return NULL;
    const int64_t most = rows_per_block(model->device, stacked->impl->sizes[0], sizes.ints[2]);
    for (int64_t start = 0, rows; start < model->sizes[0]; start += rows) {
        DP_SCOPE;
        rows = dp_min_i64(model->sizes[0] - start, most);
        const dp_tensor *matrices = dp_mul(dp_unsqueeze(block_of(first, start, rows), 2),
                                           dp_unsqueeze(block_of(second, start, rows), 1));
        if (!dp_addmm_(stacked, dp_t(dp_flatten_ex(matrices, 1, 2)), block_of(third, start, rows)))
            return NULL;
    }
    return dp_to_dtype(sums, model->dtype);
}
