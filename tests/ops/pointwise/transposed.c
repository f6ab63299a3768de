/* Copies and pointwise operators whose inputs are transposed against their output. The CPU
 * transposes such inputs in square blocks of 16 bytes a side, within tiles of 32 rows and up to 512
 * columns. */
#include "support/tensors.h"

/* The same values with the dimensions reversed in memory, one element past an aligned address. */
static dp_tensor *column_major(const double *values, dp_dtype dtype, int64_t rows,
                               int64_t columns) {
    double *stored = new_values(1 + rows * columns);
    for (int64_t i = 0; i < rows * columns; i++)
        stored[1 + i % columns * rows + i / columns] = values[i];
    return strided(from_values(stored, dtype, DP_INTS(1 + rows * columns)), DP_INTS(rows, columns),
                   DP_INTS(1, rows), 1);
}

static double *small_numbers(int64_t count) {
    return values_of(sample(DP_I8, DP_INTS(count), 0, 100));
}

TEST(a_transposed_copy_is_right_at_the_edges_of_blocks_and_tiles) {
    static const int64_t shapes[][2] = {{7, 40},  {8, 8},    {9, 15},  {16, 16},
                                        {33, 17}, {47, 273}, {70, 515}};
    static const dp_dtype dtypes[] = {DP_U8, DP_BF16, DP_F32, DP_I64};
    FOR_EACH(dtype, dtypes) FOR_EACH(shape, shapes) {
        DP_SCOPE;
        const int64_t rows = (*shape)[0], columns = (*shape)[1];
        checking("%s, %dx%d", dp_dtype_name(*dtype), (int)rows, (int)columns);
        const double *values = small_numbers(rows * columns);
        const dp_tensor *x = column_major(values, *dtype, rows, columns);
        assert_values(dp_contiguous(x), values, EXACTLY);
        dp_tensor *gapped = arranged(filled(DP_F64, DP_INTS(rows, columns), -1), EVERY_OTHER);
        assert_values(dp_copy_(gapped, x), values, EXACTLY);
    }
}

TEST(several_transposed_inputs_of_any_dtypes_share_a_tile) {
    enum { ROWS = 67, COLUMNS = 601, COUNT = ROWS * COLUMNS };
    const double *a = small_numbers(COUNT), *b = small_numbers(COUNT), *c = small_numbers(COUNT);
    double *expected = new_values(COUNT);
    for (int i = 0; i < COUNT; i++) expected[i] = a[i] + b[i] * c[i];
    dp_tensor *out = filled(DP_F64, DP_INTS(ROWS, COLUMNS), -1);
    const dp_tensor *bytes = column_major(b, DP_U8, ROWS, COLUMNS);
    const dp_tensor *floats = column_major(c, DP_F32, ROWS, COLUMNS);
    assert_values(dp_addcmul_out(out, column_major(a, DP_F64, ROWS, COLUMNS), bytes, floats),
                  expected, EXACTLY);
    out = from_values(a, DP_F32, DP_INTS(ROWS, COLUMNS));
    assert_values(dp_addcmul_(out, bytes, floats), expected, EXACTLY);
}

TEST(an_input_may_be_adjacent_along_any_dimension) {
    enum { A = 35, B = 3, C = 2, D = 19, COUNT = A * B * C * D };
    const dp_tensor *reversed = dp_permute(iota(D, C, B, A), DP_INTS(3, 2, 1, 0));
    double *expected = new_values(COUNT);
    for (int i = 0; i < COUNT; i++) {
        const int a = i / D / C / B, b = i / D / C % B, c = i / D % C, d = i % D;
        expected[i] = ((d * C + c) * B + b) * A + a;
    }
    assert_values(dp_contiguous(reversed), expected, EXACTLY);
    for (int i = 0; i < COUNT; i++) expected[i] += i % D;
    assert_values(dp_add_out(ones(A, B, C, D), reversed, iota(D)), expected, EXACTLY);
}
