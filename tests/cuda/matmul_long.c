/* Matrix products with a dimension that is longer than a grid's y or z axis can cover, or with more
 * elements than an int can count. A library may then compute nothing, and report success. */
#include "support/tensors.h"
#include <inttypes.h>
#include <math.h>

enum { LONG = 65536 * 128 + 64 };

static const dp_dtype dtypes[] = {DP_F16, DP_F32, DP_F64};

/* Whole numbers from 1 to 7, in a period that divides no tile. */
static dp_tensor *ramp(dp_dtype dtype, int64_t count) {
    const dp_tensor *period = dp_add_scalar(counting(dtype, DP_INTS(7)), dp_int(1));
    return dp_narrow(dp_repeat(period, DP_INTS(count / 7 + 1)), 0, 0, count);
}

static dp_tensor *full(dp_dtype dtype, dp_ints sizes, double value) {
    return dp_full_ex(sizes, dp_float(value), as(dtype));
}

/* Compares on the device, since the tensors are large. `line` is broadcast. */
static void assert_multiple(const dp_tensor *actual, const dp_tensor *line, int64_t factor) {
    DP_SCOPE;
    assert_tensor(dp_any(dp_ne(actual, dp_mul_scalar(line, dp_int(factor)))), "bool 0");
}

static dp_tensor *rows_of(const dp_tensor *line, int64_t count) {
    return dp_contiguous(dp_expand(line, DP_INTS(count, dp_numel(line))));
}

TEST(spmm_takes_a_wide_dense_matrix_on_either_side) {
    static const int64_t widths[] = {65280, 65281, 65536 * 16 + 1, LONG};
    FOR_EACH(dtype, dtypes) FOR_EACH(width, widths) {
        DP_SCOPE;
        checking("%s, %" PRId64, dp_dtype_name(*dtype), *width);
        const dp_tensor *sparse = dp_to_sparse(full(*dtype, DP_INTS(8, 8), 1));
        const dp_tensor *line = ramp(*dtype, *width), *wide = rows_of(line, 8);
        assert_multiple(dp_mm(sparse, wide), line, 8);
        assert_multiple(dp_mm(dp_t(sparse), wide), line, 8);
        assert_multiple(dp_addmm_ex(wide, sparse, wide, dp_int(3), dp_int(2)), line, 19);
        assert_multiple(dp_t(dp_mm(dp_contiguous(dp_t(wide)), sparse)), line, 8);
    }
}

TEST(a_tall_sparse_matrix_and_its_transpose) {
    for (int64_t width = 1; width <= 9; width += 8) {
        DP_SCOPE;
        checking("%" PRId64, width);
        const dp_tensor *line = ramp(DP_F64, 4LL * LONG), *column = dp_unsqueeze(line, 1);
        const dp_tensor *sparse = dp_to_sparse(column);
        assert_multiple(dp_mm(sparse, full(DP_F64, DP_INTS(1, width), 2)), column, 2);
        assert_multiple(dp_mm(dp_t(sparse), full(DP_F64, DP_INTS(4LL * LONG, width), 2)),
                        dp_sum(line), 2);
    }
}

TEST(spmm_may_have_more_elements_than_an_int_counts) {
    if (dp_device_property(device, DP_FREE_MEMORY) < 30LL << 30) skip_because("it takes 30 GiB");
    static const int64_t shapes[][2] = {{40000, 60000}, {300, LONG}, {LONG, 300}};
    FOR_EACH(shape, shapes) {
        DP_SCOPE;
        const int64_t side = (*shape)[0];
        checking("%" PRId64, side);
        const dp_tensor *places = dp_repeat(dp_arange_ex(dp_int(side), as(DP_I64)), DP_INTS(2, 1));
        const dp_tensor *diagonal =
            dp_sparse_coo_tensor(places, full(DP_F32, DP_INTS(side), 2), DP_INTS(side, side));
        const dp_tensor *dense =
            dp_add(dp_unsqueeze(ramp(DP_F32, side), 1), ramp(DP_F32, (*shape)[1]));
        dp_tensor *halved = dp_mul_scalar_(dp_mm(diagonal, dense), dp_float(0.5));
        assert_tensor(dp_any(dp_ne(halved, dense)), "bool 0");
    }
    assert_ok(dp_empty_cache(device));
}

TEST(a_gemm_may_be_wide_or_tall) {
    FOR_EACH(dtype, dtypes) for (int64_t rows = 1; rows <= 8; rows += 7) {
        DP_SCOPE;
        checking("%s, %" PRId64, dp_dtype_name(*dtype), rows);
        const dp_tensor *small = full(*dtype, DP_INTS(rows, 8), 1);
        const dp_tensor *line = ramp(*dtype, 4LL * LONG), *wide = rows_of(line, 8);
        const dp_tensor *tall = dp_contiguous(dp_t(wide));
        assert_multiple(dp_mm(small, wide), line, 8);
        assert_multiple(dp_mm(small, dp_t(tall)), line, 8);
        assert_multiple(dp_addmm(line, small, wide), line, 9);
        assert_multiple(dp_t(dp_mm(tall, dp_t(small))), line, 8);
        assert_multiple(dp_t(dp_mm(dp_t(wide), dp_t(small))), line, 8);
        const dp_tensor *bias = full(*dtype, DP_INTS(rows), 0);
        assert_multiple(dp_t(dp_addmm(bias, tall, dp_t(small))), line, 8);
    }
}

TEST(a_batch_may_be_long) {
    static const int64_t shapes[][4] = {
        {65537, 16, 16, 16}, {65537, 1, 8, 8}, {65537, 8, 8, 1}, {LONG, 2, 3, 2}, {LONG, 1, 2, 1}};
    FOR_EACH(dtype, dtypes) FOR_EACH(shape, shapes) {
        DP_SCOPE;
        checking("%s, shape %d", dp_dtype_name(*dtype), (int)(shape - shapes));
        const int64_t batch = (*shape)[0], m = (*shape)[1], k = (*shape)[2], n = (*shape)[3];
        const dp_tensor *line = dp_view(ramp(*dtype, batch), DP_INTS(batch, 1, 1));
        const dp_tensor *a = dp_contiguous(dp_expand(line, DP_INTS(batch, m, k)));
        dp_tensor *out = full(*dtype, DP_INTS(batch, m, n), NAN);
        assert_multiple(dp_bmm_out(out, a, full(*dtype, DP_INTS(batch, k, n), 1)), line, k);
        const dp_tensor *transposed = dp_transpose(full(*dtype, DP_INTS(batch, n, k), 1), 1, 2);
        assert_multiple(dp_baddbmm(line, a, transposed), line, k + 1);
    }
}
