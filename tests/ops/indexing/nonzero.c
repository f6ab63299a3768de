#include "support/tensors.h"

TEST(nonzero_lists_positions_in_row_major_order) {
    FOR_EACH(dtype, all_dtypes) FOR_EACH(how, arrangements) {
        checking("%s, %s", dp_dtype_name(*dtype), arrangement_name(*how));
        const dp_tensor *x = arranged(dp_to(T("[[0, 2, 1], [3, 0, 0]]"), as(*dtype)), *how);
        assert_tensor(dp_nonzero(x), "i64 [[0, 1], [0, 2], [1, 0]]");
    }
}

TEST(nan_and_tiny_numbers_are_not_zero) {
    assert_tensor(dp_nonzero(T("[nan, -0, 1e-45, 0.5]")), "i64 [[0], [2], [3]]");
    assert_tensor(dp_nonzero(T("f64 [0, 1e-300]")), "i64 [[1]]");
    assert_tensor(dp_nonzero(T("i64 [4294967296, 0]")), "i64 [[0]]");
}

TEST(the_result_has_a_column_for_each_dimension) {
    assert_shape(dp_nonzero(T("3")), 1, 0);
    assert_shape(dp_nonzero(T("0")), 0, 0);
    assert_shape(dp_nonzero(ones(2, 0, 3)), 0, 3);
    assert_shape(dp_nonzero(T("[0, 0]")), 0, 1);
    assert_fails(dp_nonzero(dp_to(ones(2), (dp_options){.device = dp_meta()})), DP_ERROR_DEVICE,
                 "depends on the data");
}

TEST(the_rows_of_neighbouring_chunks_join_up) {
    enum { ROWS = 301, COLUMNS = 347, COUNT = ROWS * COLUMNS };
    static const double densities[] = {0.0005, 0.5, 1};
    const int threads = dp_num_threads();
    assert_ok(dp_set_num_threads(3));
    FOR_EACH(density, densities) {
        double *flags = values_of(sample(DP_F64, DP_INTS(COUNT), 0, 1));
        double *expected = new_values(2 * (int64_t)COUNT);
        int64_t found = 0;
        for (int row = 0; row < ROWS; row++)
            for (int column = 0; column < COLUMNS; column++) {
                double *flag = &flags[row * COLUMNS + column];
                *flag = *flag < *density;
                if (*flag != 0) expected[found++] = row, expected[found++] = column;
            }
        assert_same(dp_nonzero(from_values(flags, DP_BOOL, DP_INTS(ROWS, COLUMNS))),
                    from_values(expected, DP_I64, DP_INTS(found / 2, 2)));
    }
    assert_ok(dp_set_num_threads(threads));
}

TEST(out_is_resized_only_if_it_is_empty) {
    assert_tensor(dp_nonzero_out(T("i64 []"), T("[0, 1]")), "i64 [[1]]");
    dp_tensor *out = T("i64 [[7]]");
    assert_fails(dp_nonzero_out(out, T("[1, 1]")), DP_ERROR_SHAPE, "out");
    assert_tensor(out, "i64 [[7]]");
}
