/* Operands and the reference for the tests of matrix products. */
#ifndef DP_TESTS_PRODUCTS_H
#define DP_TESTS_PRODUCTS_H

#include "support/tensors.h"

/* Small whole numbers, whose products every dtype sums exactly. */
static inline dp_tensor *whole(dp_dtype dtype, dp_ints sizes) {
    return dp_to(sample(DP_I8, sizes, -2, 2), as(dtype));
}

static inline double *plain_product(const dp_tensor *mat1, const dp_tensor *mat2) {
    const int64_t m = dp_size(mat1, 0), k = dp_size(mat1, 1), n = dp_size(mat2, 1);
    const double *a = values_of(mat1), *b = values_of(mat2);
    double *c = new_values(m * n);
    for (int64_t row = 0; row < m; row++)
        for (int64_t i = 0; i < k; i++)
            for (int64_t column = 0; column < n; column++)
                c[row * n + column] += a[row * k + i] * b[i * n + column];
    return c;
}

#endif
