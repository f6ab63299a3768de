/* my::tiled_mm: its checks, and the plain loops that its CUDA kernel is tested against. */
#include "my_ops_kernels.h"

dp_status tiled_mm_meta(dp_spec *out, const dp_tensor *self, const dp_tensor *mat2) {
    if (dp_dim(self) != 2 || dp_dim(mat2) != 2 || dp_size(self, 1) != dp_size(mat2, 0))
        return DP_FAIL(DP_ERROR_SHAPE,
                       "self is %s and mat2 is %s; they must be matrices whose inner sizes agree",
                       DP_SHAPE(self), DP_SHAPE(mat2));
    DP_TRY(dp_check_dtype("self", dp_dtype_of(self), DP_DTYPE_BIT(DP_F32)));
    DP_TRY(dp_check_same_dtype("self", self, "mat2", mat2));
    *out = dp_spec_of(DP_INTS(dp_size(self, 0), dp_size(mat2, 1)), DP_F32);
    return DP_OK;
}

dp_status tiled_mm_cpu(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat2) {
    const dp_tensor *left = dp_dense(self, DP_F32), *right = dp_dense(mat2, DP_F32);
    if (!left || !right || !dp_zero_(out)) return dp_error_code();

    const int64_t rows = dp_size(out, 0), columns = dp_size(out, 1), inner = dp_size(self, 1);
    const float *a = dp_data(left), *b = dp_data(right);
    float *product = dp_data(out);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t k = 0; k < inner; k++)
            for (int64_t column = 0; column < columns; column++)
                product[row * columns + column] += a[row * inner + k] * b[k * columns + column];
    return DP_OK;
}
