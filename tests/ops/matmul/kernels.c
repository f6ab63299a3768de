/* The sizes and layouts at which the CPU's gemm and gemv change course. The products are small,
 * since this also runs under emulation. */
#include "support/products.h"

#include <math.h>

typedef struct shape {
    int m, k, n;
} shape;

static void check_layouts(dp_dtype dtype, shape size) {
    static const arrangement layouts[][2] = {{PADDED_ROWS, MISALIGNED},
                                             {ROW_MAJOR, COLUMN_MAJOR},
                                             {COLUMN_MAJOR, ROW_MAJOR},
                                             {EVERY_OTHER, EVERY_OTHER}};
    DP_SCOPE;
    const dp_ints sizes = DP_INTS(size.m, size.n);
    const dp_tensor *a = whole(dtype, DP_INTS(size.m, size.k)),
                    *b = whole(dtype, DP_INTS(size.k, size.n));
    const dp_tensor *bias = whole(dtype, DP_INTS(size.n));
    double *values = plain_product(a, b);
    const dp_tensor *product = from_values(values, dtype, sizes);
    const double *addend = values_of(bias);
    for (int i = 0; i < size.m * size.n; i++) values[i] = 3 * addend[i % size.n] - 2 * values[i];
    const dp_tensor *sum = from_values(values, dtype, sizes);
    FOR_EACH(how, layouts) {
        checking("%s, %s %dx%d by %s %dx%d", dp_dtype_name(dtype), arrangement_name((*how)[0]),
                 size.m, size.k, arrangement_name((*how)[1]), size.k, size.n);
        const dp_tensor *left = arranged(a, (*how)[0]), *right = arranged(b, (*how)[1]);
        assert_same(dp_mm_out(filled(dtype, sizes, dtype == DP_I32 || dtype == DP_I64 ? 99 : NAN),
                              left, right),
                    product);
        assert_same(dp_addmm_ex(bias, left, right, dp_int(3), dp_int(-2)), sum);
    }
}

static void check_shapes(const shape *shapes, int count) {
    static const dp_dtype dtypes[] = {DP_F32, DP_F64, DP_BF16, DP_F16, DP_I64, DP_I32};
    FOR_EACH(dtype, dtypes) {
        if (device.type != DP_CPU && (*dtype == DP_I64 || *dtype == DP_I32)) continue;
        for (int i = 0; i < count; i++) check_layouts(*dtype, shapes[i]);
    }
}

/* A microtile is 6 or 4 rows by up to 4 vectors, and its loop is unrolled 4 times. */
TEST(gemm_is_right_at_the_edges_of_microtiles) {
    static const shape shapes[] = {{8, 8, 8},    {6, 3, 16},   {7, 8, 32},
                                   {13, 13, 47}, {25, 9, 64},  {5, 6, 113},
                                   {10, 1, 72},  {14, 19, 65}, {9, 5, 5}};
    check_shapes(shapes, DP_COUNT(shapes));
}

/* A block is up to 512 deep and 256 wide. A strip has 48 rows, and sums are buffered for 384. */
TEST(gemm_is_right_at_the_edges_of_blocks_and_strips) {
    static const shape shapes[] = {{7, 1030, 18}, {6, 5, 530}, {101, 7, 20}, {67, 513, 5}};
    check_shapes(shapes, DP_COUNT(shapes));
    check_layouts(DP_BF16, (shape){390, 514, 5});
}

/* Its columns are so far apart that a is copied, and the copy serves several blocks of b. It holds
 * 567 rows of 512 doubles. */
TEST(a_transposed_left_operand_is_right_across_the_blocks_that_share_its_copy) {
    static const shape shapes[] = {{70, 1024, 135}, {570, 512, 65}};
    FOR_EACH(size, shapes) {
        DP_SCOPE;
        const dp_tensor *a = whole(DP_F64, DP_INTS(size->m, size->k)),
                        *b = whole(DP_F64, DP_INTS(size->k, size->n));
        assert_values(dp_mm(arranged(a, COLUMN_MAJOR), b), plain_product(a, b), EXACTLY);
    }
}

TEST(a_few_rows_by_a_column_major_matrix_are_right) {
    static const shape shapes[] = {{5, 40, 53}, {17, 520, 70}};
    check_shapes(shapes, DP_COUNT(shapes));
}

/* A step is a pair of vectors, along 6 lines. The buffers hold 4096 floats, or 32768 for one row.
 */
TEST(gemv_is_right_at_the_edges_of_vectors_and_tiles) {
    static const shape shapes[] = {{1, 61, 59},  {1, 32, 32},  {2, 25, 17},
                                   {4, 3, 45},   {2, 2100, 7}, {3, 5, 1400},
                                   {1400, 7, 3}, {51, 93, 1},  {1, 100, 1}};
    check_shapes(shapes, DP_COUNT(shapes));
    check_layouts(DP_F32, (shape){1, 32800, 2});
    check_layouts(DP_BF16, (shape){1, 2, 32800});
}

/* Rows and lanes that only fill out a microtile or a vector must not reach the result. */
TEST(an_infinity_reaches_only_its_own_row_and_column) {
    static const shape shapes[] = {{7, 9, 19}, {2, 35, 37}, {5, 40, 53}};
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(size, shapes) for (int how = 0; how < 2; how++) {
        DP_SCOPE;
        checking("%s, %dx%dx%d, layout %d", dp_dtype_name(*dtype), size->m, size->k, size->n, how);
        double *a = values_of(ones(size->m, size->k)), *b = values_of(ones(size->k, size->n));
        a[size->m * size->k - 1] = b[size->k * size->n - 1] = INFINITY;
        const dp_tensor *left = from_values(a, *dtype, DP_INTS(size->m, size->k));
        const dp_tensor *right = from_values(b, *dtype, DP_INTS(size->k, size->n));
        assert_values(dp_mm(left, arranged(right, how ? COLUMN_MAJOR : ROW_MAJOR)),
                      plain_product(left, right), EXACTLY);
    }
}

TEST(results_do_not_depend_on_the_number_of_threads) {
    if (device.type != DP_CPU) skip_because("only the CPU's kernels use the threads");
    static const shape shapes[] = {
        {74, 530, 90}, {20, 600, 300}, {1, 300, 700}, {700, 100, 3}, {1, 9000, 31}};
    static const dp_dtype dtypes[] = {DP_F32, DP_F64, DP_BF16};
    static const int counts[] = {2, 3, 7};
    const int threads = dp_num_threads();
    FOR_EACH(dtype, dtypes) FOR_EACH(size, shapes) for (int how = 0; how < 2; how++) {
        DP_SCOPE;
        const dp_tensor *a = sample(*dtype, DP_INTS(size->m, size->k), -1, 1);
        const dp_tensor *b = arranged(sample(*dtype, DP_INTS(size->k, size->n), -1, 1),
                                      how ? COLUMN_MAJOR : ROW_MAJOR);
        const dp_tensor *bias = sample(*dtype, DP_INTS(size->n), -1, 1);
        assert_ok(dp_set_num_threads(1));
        const dp_tensor *alone = dp_addmm_ex(bias, a, b, dp_float(0.3), dp_float(0.7));
        FOR_EACH(count, counts) {
            checking("%s, %dx%dx%d, layout %d, %d threads", dp_dtype_name(*dtype), size->m, size->k,
                     size->n, how, *count);
            assert_ok(dp_set_num_threads(*count));
            assert_same(dp_addmm_ex(bias, a, b, dp_float(0.3), dp_float(0.7)), alone);
        }
    }
    assert_ok(dp_set_num_threads(threads));
}
