/* bmm, baddbmm and matmul. matmul.c compares mm with a plain loop, and this file compares
 * these operators with mm. */
#include "support/products.h"

#include <math.h>

static void check_batches(dp_dtype dtype, int m, int k, int n, arrangement left,
                          arrangement right) {
    DP_SCOPE;
    checking("%s, %s %dx%d by %s %dx%d", dp_dtype_name(dtype), arrangement_name(left), m, k,
             arrangement_name(right), k, n);
    dp_tensor *a = arranged(whole(dtype, DP_INTS(3, m, k)), left);
    dp_tensor *b = dp_transpose(arranged(whole(dtype, DP_INTS(3, n, k)), right), 1, 2);
    dp_tensor *c = whole(dtype, DP_INTS(3, 1, n));
    dp_tensor *products = dp_bmm(a, b),
              *sums = dp_baddbmm_ex(c, a, dp_contiguous(b), dp_int(3), dp_int(-2));
    for (int i = 0; i < 3; i++) {
        dp_tensor *one = dp_select(a, 0, i), *other = dp_select(b, 0, i);
        assert_same(dp_select(products, 0, i), dp_mm(one, other));
        assert_same(dp_select(sums, 0, i),
                    dp_addmm_ex(dp_select(c, 0, i), one, other, dp_int(3), dp_int(-2)));
    }
}

TEST(batches_are_right_for_every_shape_and_arrangement) {
    static const int shapes[][3] = {{2, 3, 4}, {1, 37, 6},  {9, 1, 5},
                                    {7, 5, 1}, {9, 17, 33}, {5, 2, 7}};
    FOR_EACH(dtype, floating_dtypes) {
        FOR_EACH(shape, shapes) FOR_EACH(left, arrangements) FOR_EACH(right, arrangements) {
            check_batches(*dtype, (*shape)[0], (*shape)[1], (*shape)[2], *left, *right);
        }
        check_batches(*dtype, 70, 65, 66, PADDED_ROWS, ROW_MAJOR);
        check_batches(*dtype, 129, 130, 131, ROW_MAJOR, COLUMN_MAJOR); /* no side is short */
    }
}

TEST(a_batch_may_be_long_or_empty) {
    assert_same(dp_bmm(ones(70000, 1, 2), ones(70000, 2, 1)),
                filled(DP_F32, DP_INTS(70000, 1, 1), 2));
    dp_tensor *a = whole(DP_F32, DP_INTS(1001, 5, 6)), *b = whole(DP_F32, DP_INTS(6, 7));
    assert_same(dp_bmm(a, dp_expand(b, DP_INTS(1001, 6, 7))), dp_matmul(a, b));
    assert_shape(dp_bmm(ones(0, 1, 2), ones(0, 2, 3)), 0, 1, 3);
    assert_tensor(dp_bmm_out(T("[[[nan]], [[nan]]]"), ones(2, 1, 0), ones(2, 0, 1)),
                  "[[[0]], [[0]]]");
    assert_tensor(dp_baddbmm_ex(T("2"), ones(2, 1, 0), ones(2, 0, 1), dp_int(3), dp_int(1)),
                  "[[[6]], [[6]]]");
}

TEST(baddbmm_reads_no_term_whose_alpha_or_beta_is_zero) {
    FOR_EACH(dtype, floating_dtypes) {
        dp_tensor *one = filled(*dtype, DP_INTS(2, 8, 8), 1),
                  *nan = filled(*dtype, DP_INTS(2, 8, 8), NAN);
        dp_tensor *product = filled(*dtype, DP_INTS(2, 8, 8), 8);
        assert_same(dp_baddbmm_ex(one, nan, one, dp_int(1), dp_int(0)), one);
        assert_same(dp_bmm_out(dp_clone(nan), one, one), product);
        assert_same(dp_baddbmm_ex_(nan, one, one, dp_int(0), dp_int(1)), product);
    }
}

TEST(a_batch_may_repeat_overlap_or_be_its_own_output) {
    dp_tensor *a = T("[[1, 2], [3, 4]]"), *twice = dp_expand(a, DP_INTS(2, 2, 2));
    assert_tensor(dp_bmm(twice, twice), "[[[7, 10], [15, 22]], [[7, 10], [15, 22]]]");
    dp_tensor *sliding = strided(iota(3), DP_INTS(2, 1, 2), DP_INTS(1, 0, 1), 0);
    assert_tensor(dp_bmm(sliding, twice), "[[[3, 4]], [[7, 10]]]");
    a = ones(2, 64, 64);
    assert_same(dp_baddbmm_(a, a, a), filled(DP_F32, DP_INTS(2, 64, 64), 65));
}

TEST(threads_share_a_long_batch_of_small_products) {
    const dp_tensor *a = whole(DP_F32, DP_INTS(3000, 7, 9)),
                    *b = whole(DP_F32, DP_INTS(3000, 9, 10));
    const dp_tensor *addend = whole(DP_F32, DP_INTS(3000, 1, 10));
    const dp_tensor *terms = dp_mul(dp_unsqueeze(a, 3), dp_unsqueeze(b, 1));
    assert_same(dp_baddbmm(addend, a, b), dp_add(dp_sum_dim(terms, DP_INTS(2)), addend));
}

TEST(matmul_takes_vectors_on_either_side) {
    dp_tensor *v = T("[1, 2]");
    assert_tensor(dp_matmul(v, v), "5");
    assert_tensor(dp_matmul(iota(3, 2), v), "[2, 8, 14]");
    assert_tensor(dp_matmul(v, iota(2, 3)), "[6, 9, 12]");
    assert_tensor(dp_matmul(iota(2, 1, 2), v), "[[2], [8]]");
    assert_tensor(dp_matmul(v, iota(2, 2, 3)), "[[6, 9, 12], [24, 27, 30]]");
}

TEST(matmul_broadcasts_batches) {
    const dp_ints shapes[][2] = {
        {DP_INTS(2, 3, 4, 5), DP_INTS(5, 6)},       {DP_INTS(4, 5), DP_INTS(2, 3, 5, 6)},
        {DP_INTS(2, 1, 4, 5), DP_INTS(3, 5, 6)},    {DP_INTS(2, 3, 4, 5), DP_INTS(2, 1, 5, 6)},
        {DP_INTS(2, 3, 4, 5), DP_INTS(1, 1, 5, 6)}, {DP_INTS(2, 3, 4, 5), DP_INTS(2, 3, 5, 6)},
    };
    FOR_EACH(shape, shapes) FOR_EACH(how, arrangements) {
        DP_SCOPE;
        checking("case %d, %s", (int)(shape - shapes), arrangement_name(*how));
        dp_tensor *a = arranged(whole(DP_F32, (*shape)[0]), *how), *b = whole(DP_F32, (*shape)[1]);
        dp_tensor *product = dp_matmul(a, b);
        assert_shape(product, 2, 3, 4, 6);
        a = dp_expand(a, DP_INTS(2, 3, 4, 5));
        b = dp_expand(b, DP_INTS(2, 3, 5, 6));
        for (int i = 0; i < 2; i++)
            assert_same(dp_select(product, 0, i), dp_bmm(dp_select(a, 0, i), dp_select(b, 0, i)));
    }
    assert_shape(dp_matmul(ones(0, 1, 4, 5), ones(3, 5, 6)), 0, 3, 4, 6);
}

static int copies, products, batched_products;

static dp_status count_call(const dp_op *op, dp_context context, const dp_value *arguments,
                            dp_value *results) {
    ++*(int *)context.kernel->user;
    return dp_call_beneath(op, context, arguments, results);
}

/* How many calls of copy_, mm and bmm it takes, as three digits. */
static int calls_of_matmul(const dp_tensor *a, const dp_tensor *b) {
    copies = products = batched_products = 0;
    assert_ok(dp_matmul(a, b));
    return copies * 100 + products * 10 + batched_products;
}

TEST(matmul_folds_where_that_is_free_and_copies_nothing_that_blas_can_take) {
    dp_tensor *batch = ones(4, 5, 6), *matrix = ones(6, 6), *swapped = dp_transpose(batch, 0, 1);
    dp_tensor *heads = ones(2, 3, 5, 6), *cache = dp_narrow(ones(2, 3, 9, 6), 2, 0, 7),
              *shared = ones(2, 1, 6, 7);
    const dp_key key = (dp_key)device.type;
    dp_registration *const counters[] = {
        dp_register_boxed(dp_find("aten::copy_"), key, "count", count_call, &copies),
        dp_register_boxed(dp_find("aten::mm"), key, "count", count_call, &products),
        dp_register_boxed(dp_find("aten::bmm"), key, "count", count_call, &batched_products)};
    assert_int_equal(calls_of_matmul(batch, matrix), 10);
    assert_int_equal(calls_of_matmul(swapped, matrix), 1);
    assert_int_equal(calls_of_matmul(matrix, dp_transpose(batch, 1, 2)), 1);
    assert_int_equal(calls_of_matmul(heads, dp_transpose(cache, 2, 3)), 1);
    assert_int_equal(calls_of_matmul(heads, shared), 1);
    /* One copy is better than a gradient of the matrix for each matrix of the batch. */
    assert_int_equal(calls_of_matmul(swapped, dp_require_grad(matrix)), 110);
    FOR_EACH(counter, counters) dp_unregister(*counter);
}

TEST(batches_that_do_not_fit_are_refused) {
    assert_fails(dp_bmm(ones(2, 2), ones(1, 2, 2)), DP_ERROR_SHAPE, "aten::bmm", "2x2",
                 "3 dimensions");
    assert_fails(dp_bmm(ones(1, 2, 2), ones(3, 2, 2)), DP_ERROR_SHAPE, "1x2x2", "batch sizes");
    assert_fails(dp_baddbmm(ones(1), ones(1, 2, 3), ones(1, 2, 2)), DP_ERROR_SHAPE,
                 "batch1 is 1x2x3", "inner sizes");
    assert_fails(dp_baddbmm(ones(3), ones(1, 2, 2), ones(1, 2, 2)), DP_ERROR_SHAPE,
                 "self has shape 3");
    assert_fails(dp_matmul(T("1"), ones(1)), DP_ERROR_SHAPE, "aten::matmul", "self has shape ()");
    assert_fails(dp_matmul(ones(2, 3), ones(2)), DP_ERROR_SHAPE, "self is 2x3 and other is 2;");
    assert_fails(dp_matmul(ones(2, 1, 1), ones(3, 1, 1)), DP_ERROR_SHAPE, "2x1x1", "broadcast");
    assert_fails(dp_matmul(ones(1), T("f64 [1]")), DP_ERROR_DTYPE, "other is float64");
}
