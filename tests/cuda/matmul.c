/* A gemm goes to the gemv kernels, the small gemm kernel or cuBLAS, depending on its shape and
 * alignment. These shapes reach each kernel and its boundaries. The elements are small integers, so
 * sums are exact. */
#include "support/tensors.h"
#include <inttypes.h>
#include <math.h>

typedef struct shape {
    int64_t m, k, n;
} shape;

static const dp_dtype dtypes[] = {DP_F16, DP_BF16, DP_F32};

static dp_tensor *small_integers(dp_dtype dtype, dp_ints sizes) {
    return dp_to_dtype(sample(DP_I32, sizes, -3, 3), dtype);
}

static dp_tensor *to_f64(const dp_tensor *x) {
    return dp_to_dtype(x, DP_F64);
}

/* float64 always goes to cuBLAS. The result is rounded once. */
static void check_gemm(const dp_tensor *a, const dp_tensor *b) {
    const dp_dtype dtype = dp_dtype_of(a);
    const int64_t m = dp_size(a, 0), n = dp_size(b, 1);
    const dp_tensor *exact = dp_mm(to_f64(a), to_f64(b));
    const dp_tensor *bias = small_integers(dtype, DP_INTS(n)),
                    *addend = small_integers(dtype, DP_INTS(m, n));
    assert_same(dp_mm_out(filled(dtype, DP_INTS(m, n), NAN), a, b), dp_to_dtype(exact, dtype));
    assert_same(dp_addmm_ex(bias, a, b, dp_int(1), dp_int(2)),
                dp_to_dtype(dp_add_ex(to_f64(bias), exact, dp_int(2)), dtype));
    assert_same(dp_addmm_ex(addend, a, b, dp_int(3), dp_int(-1)),
                dp_to_dtype(dp_sub(dp_mul_scalar(to_f64(addend), dp_int(3)), exact), dtype));
}

static void check_gemm_shape(shape each) {
    static const arrangement ways[] = {ROW_MAJOR, COLUMN_MAJOR, MISALIGNED};
    FOR_EACH(dtype, dtypes) {
        DP_SCOPE;
        const dp_tensor *a = small_integers(*dtype, DP_INTS(each.m, each.k));
        const dp_tensor *b = small_integers(*dtype, DP_INTS(each.k, each.n));
        FOR_EACH(left, ways) FOR_EACH(right, ways) {
            DP_SCOPE;
            checking("%s, %" PRId64 "x%" PRId64 "x%" PRId64 ", %s by %s", dp_dtype_name(*dtype),
                     each.m, each.k, each.n, arrangement_name(*left), arrangement_name(*right));
            check_gemm(arranged(a, *left), arranged(b, *right));
        }
    }
}

TEST(gemv_takes_the_vector_on_either_side) {
    static const int64_t matrices[][2] = {{8, 1},     {1, 8},      {8, 8},     {64, 37},
                                          {37, 64},   {776, 24},   {24, 2312}, {5000, 16},
                                          {20000, 8}, {16, 17000}, {70000, 1}};
    FOR_EACH(sizes, matrices) {
        check_gemm_shape((shape){1, (*sizes)[0], (*sizes)[1]});
        check_gemm_shape((shape){(*sizes)[1], (*sizes)[0], 1});
    }
}

TEST(small_gemms_end_anywhere_in_a_tile) {
    static const shape shapes[] = {{2, 1, 2},     {16, 128, 16}, {17, 129, 15}, {64, 784, 10},
                                   {33, 63, 130}, {3, 512, 5},   {3, 1024, 5}};
    FOR_EACH(each, shapes) check_gemm_shape(*each);
}

/* With sizes that are multiples of 8, cuBLASLt adds the bias. */
TEST(gemms_with_a_large_k_go_to_cublas) {
    check_gemm_shape((shape){24, 2056, 40});
    check_gemm_shape((shape){7, 2049, 5});
}

TEST(each_gemm_of_a_batch_has_its_own_operands) {
    static const shape shapes[] = {
        {1, 64, 37}, {1, 37, 64}, {40, 24, 1}, {5, 131, 18}, {2, 2049, 3}};
    FOR_EACH(each, shapes)
    FOR_EACH(dtype, dtypes) for (int transposed = 0; transposed < 2; transposed++) {
        DP_SCOPE;
        checking("%s, shape %d, transposed %d", dp_dtype_name(*dtype), (int)(each - shapes),
                 transposed);
        const dp_tensor *a = small_integers(*dtype, DP_INTS(3, each->m, each->k));
        const dp_tensor *b =
            transposed ? dp_transpose(small_integers(*dtype, DP_INTS(3, each->n, each->k)), 1, 2)
                       : small_integers(*dtype, DP_INTS(3, each->k, each->n));
        const dp_tensor *c = small_integers(*dtype, DP_INTS(3, each->m, each->n));
        assert_same(dp_baddbmm(c, a, b),
                    dp_to_dtype(dp_baddbmm(to_f64(c), to_f64(a), to_f64(b)), *dtype));
        b = dp_expand(dp_narrow(b, 0, 1, 1), dp_sizes(b));
        assert_same(dp_bmm(a, b), dp_to_dtype(dp_bmm(to_f64(a), to_f64(b)), *dtype));
    }
}

TEST(a_batch_may_exceed_grid_y) {
    const dp_tensor *a = small_integers(DP_F32, DP_INTS(65537, 1, 4)), *b = dp_transpose(a, 1, 2);
    assert_same(dp_bmm(a, b), dp_to_dtype(dp_bmm(to_f64(a), to_f64(b)), DP_F32));
}

TEST(what_lies_beside_an_operand_is_not_multiplied) {
    FOR_EACH(dtype, dtypes) for (int64_t rows = 1; rows <= 3; rows += 2) {
        dp_tensor *room = filled(*dtype, DP_INTS(48, 48), NAN);
        const dp_tensor *b = dp_fill_(dp_narrow(dp_narrow(room, 0, 8, 24), 1, 8, 24), dp_int(1));
        const dp_tensor *a = dp_narrow(b, 0, 0, rows);
        assert_same(dp_mm(a, b), filled(*dtype, DP_INTS(rows, 24), 24));
        assert_same(dp_mm(a, dp_t(b)), filled(*dtype, DP_INTS(rows, 24), 24));
    }
}
