/* mm, addmm, mv, dot and linear. */
#include "support/products.h"

#include <libdispatch/precision.h>
#include <math.h>

static void check_every_arrangement(dp_dtype dtype, int m, int k, int n) {
    FOR_EACH(left, arrangements) FOR_EACH(right, arrangements) {
        DP_SCOPE;
        checking("%s, %s %dx%d by %s %dx%d", dp_dtype_name(dtype), arrangement_name(*left), m, k,
                 arrangement_name(*right), k, n);
        dp_tensor *a = arranged(whole(dtype, DP_INTS(m, k)), *left);
        dp_tensor *b = arranged(whole(dtype, DP_INTS(k, n)), *right);
        dp_tensor *c = arranged(whole(dtype, DP_INTS(m, n)), *right);
        double *expected = plain_product(a, b);
        assert_same(dp_mm(a, b), from_values(expected, dtype, DP_INTS(m, n)));
        const double *addend = values_of(c);
        for (int i = 0; i < m * n; i++) expected[i] = 3 * addend[i] - 2 * expected[i];
        assert_values(dp_addmm_ex(c, a, b, dp_int(3), dp_int(-2)), expected, EXACTLY);
        assert_values(dp_addmm_ex_(c, a, b, dp_int(3), dp_int(-2)), expected, EXACTLY);
    }
}

TEST(gemm_is_right_for_every_shape_and_arrangement) {
    static const int shapes[][3] = {{2, 3, 4}, {1, 5, 3}, {3, 1, 4},
                                    {4, 5, 1}, {1, 1, 1}, {33, 17, 9}};
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(shape, shapes) {
        check_every_arrangement(*dtype, (*shape)[0], (*shape)[1], (*shape)[2]);
    }
    check_every_arrangement(DP_F32, 70, 130, 65);
}

TEST(a_bias_is_added_to_every_row_in_any_arrangement) {
    enum { M = 24, K = 16, N = 40 };
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(left, arrangements) FOR_EACH(right, arrangements) {
        DP_SCOPE;
        checking("%s, %s by %s", dp_dtype_name(*dtype), arrangement_name(*left),
                 arrangement_name(*right));
        dp_tensor *a = arranged(whole(*dtype, DP_INTS(M, K)), *left);
        dp_tensor *b = arranged(whole(*dtype, DP_INTS(K, N)), *right);
        dp_tensor *bias = whole(*dtype, DP_INTS(N));
        double *expected = plain_product(a, b);
        const double *addend = values_of(bias);
        for (int i = 0; i < M * N; i++) expected[i] = addend[i % N] + 2 * expected[i];
        FOR_EACH(how, arrangements) {
            dp_tensor *out = filled(*dtype, DP_INTS(M, N), NAN);
            assert_values(dp_addmm_out_ex(out, arranged(bias, *how), a, b, dp_int(1), dp_int(2)),
                          expected, EXACTLY);
        }
    }
}

TEST(a_few_rows_of_halves_convert_no_weights) {
    if (device.type != DP_CPU) skip_because("this is about the CPU's gemv");
    dp_tensor *weight = filled(DP_BF16, DP_INTS(2048, 2048), 1);
    for (int rows = 1; rows <= 4; rows += 3) {
        dp_tensor *x = filled(DP_BF16, DP_INTS(rows, 2048), 1);
        assert_ok(dp_empty_cache(device));
        const int64_t before = dp_memory_statistic(device, DP_BYTES_RESERVED);
        assert_tensor(dp_select(dp_select(dp_mm(x, weight), 0, 0), 0, -1), "bf16 2048");
        assert_tensor(dp_select(dp_select(dp_mm(x, dp_t(weight)), 0, 0), 0, -1), "bf16 2048");
        assert_in_range(dp_memory_statistic(device, DP_BYTES_RESERVED) - before, 1, 1 << 18);
    }
}

TEST(a_product_may_be_written_over_its_own_operand) {
    dp_tensor *a = T("[[1, 2], [3, 4]]");
    assert_tensor(dp_addmm_(a, a, a), "[[8, 12], [18, 26]]");
    a = ones(512, 512);
    assert_same(dp_mm_out(a, a, a), filled(DP_F32, DP_INTS(512, 512), 512));
    a = ones(64, 64);
    dp_tensor *v = ones(64);
    assert_same(dp_mv_out(v, a, v), filled(DP_F32, DP_INTS(64), 64));
}

TEST(float32_keeps_its_bits_unless_tf32_is_allowed) {
    const double value = 1 + 0x1p-12;
    dp_tensor *a = filled(DP_F32, DP_INTS(2, 512, 512), value), *b = ones(2, 512, 512);
    assert_false(dp_tf32_allowed());
    for (int round = 0; round < 3; round++) {
        const bool is_allowed = round == 1;
        assert_int_equal(dp_set_tf32_allowed(is_allowed), round == 2);
        assert_int_equal(dp_tf32_allowed(), is_allowed);
        dp_tensor *left = dp_select(a, 0, 0), *right = dp_select(b, 0, 0);
        dp_tensor *const products[] = {dp_mm(left, right), dp_select(dp_bmm(a, b), 0, 1),
                                       dp_addmm(filled(DP_F32, DP_INTS(512), 0), left, right)};
        const double term = is_allowed && device.type == DP_CUDA ? 1 : value;
        FOR_EACH(product, products) {
            checking("round %d, product %d", round, (int)(product - products));
            assert_same(*product, filled(DP_F32, DP_INTS(512, 512), 512 * term));
        }
    }
}

TEST(vectors_multiply) {
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(how, arrangements) {
        dp_tensor *v = arranged(counting(*dtype, DP_INTS(3)), *how);
        assert_same(dp_dot(v, v), filled(*dtype, DP_INTS(), 5));
        assert_same(dp_mv(arranged(counting(*dtype, DP_INTS(2, 3)), *how), v),
                    dp_to(T("[5, 14]"), as(*dtype)));
    }
    assert_tensor(dp_dot(ones(0), ones(0)), "0");
    assert_tensor(dp_mv(ones(2, 0), ones(0)), "[0, 0]");
    assert_fails(dp_dot(ones(2), ones(3)), DP_ERROR_SHAPE, "aten::dot", "shape 2", "shape 3");
    assert_fails(dp_dot(ones(1, 1), ones(1, 1)), DP_ERROR_SHAPE, "vectors");
    assert_fails(dp_mv(ones(2, 3), ones(2)), DP_ERROR_SHAPE, "aten::mv", "2x3", "vec has shape 2");
    assert_fails(dp_mv(ones(1, 1), T("f64 [1]")), DP_ERROR_DTYPE, "vec is float64");
}

TEST(the_cpu_multiplies_integers) {
    if (device.type != DP_CPU) skip_because("only the CPU multiplies integer matrices");
    for (dp_dtype dtype = DP_I8; dtype <= DP_I64; dtype++) check_every_arrangement(dtype, 2, 3, 4);
    check_every_arrangement(DP_I64, 70, 30, 40);
    assert_tensor(dp_bmm(T("i8 [[[1, 2]], [[3, 4]]]"), T("i8 [[[5], [6]], [[7], [30]]]")),
                  "i8 [[[17]], [[-115]]]");
    assert_tensor(dp_mm(T("u8 [[16, 1]]"), T("u8 [[16], [3]]")), "u8 [[3]]");
    assert_tensor(dp_mm(T("i64 [[9007199254740993]]"), T("i64 [[1]]")), "i64 [[9007199254740993]]");
}

TEST(strides_that_no_blas_takes_still_work) {
    dp_tensor *x = iota(3), *overlapping = strided(x, DP_INTS(2, 2), DP_INTS(1, 1), 0);
    assert_tensor(
        dp_mm(dp_expand(T("[[1, 2]]"), DP_INTS(2, 2)), dp_expand(T("[[3], [4]]"), DP_INTS(2, 2))),
        "[[11, 11], [11, 11]]");
    assert_tensor(dp_mm(strided(x, DP_INTS(1, 3), DP_INTS(0, 1), 0),
                        strided(x, DP_INTS(3, 1), DP_INTS(1, 99), 0)),
                  "[[5]]");
    assert_tensor(dp_mm(overlapping, overlapping), "[[1, 2], [2, 5]]");

    dp_tensor *w = leaf("[[1, 2], [3, 4]]");
    assert_ok(dp_backward(dp_sum(dp_mm(T("[[5, 6]]"), w))));
    assert_tensor(dp_grad(w), "[[5, 5], [6, 6]]");
}

TEST(a_term_whose_alpha_or_beta_is_zero_is_not_read) {
    FOR_EACH(dtype, floating_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        dp_tensor *one = filled(*dtype, DP_INTS(64, 64), 1),
                  *nan = filled(*dtype, DP_INTS(64, 64), NAN);
        dp_tensor *product = filled(*dtype, DP_INTS(64, 64), 64);
        assert_same(dp_addmm_ex(one, nan, one, dp_int(1), dp_float(0)), one);
        assert_same(dp_addmm_ex(nan, nan, one, dp_int(0), dp_int(0)), dp_zeros_like(one));
        assert_same(dp_addmm_ex(nan, one, one, dp_float(0), dp_int(1)), product);
        assert_same(dp_mm_out(dp_clone(nan), one, one), product);
        assert_same(dp_addmm_ex_(nan, one, one, dp_int(0), dp_int(1)), product);
    }
    dp_tensor *c = leaf("[nan, 1]");
    assert_ok(dp_backward(dp_sum(dp_addmm_ex(c, ones(3, 2), ones(2, 2), dp_int(0), dp_int(1)))));
    assert_tensor(dp_grad(c), "[0, 0]");
    assert_fails(dp_addmm_ex(ones(5), ones(1, 2), ones(2, 2), dp_int(0), dp_int(1)), DP_ERROR_SHAPE,
                 "aten::addmm", "self has shape 5", "1x2");
}

TEST(an_inner_size_of_zero_leaves_beta_times_self) {
    assert_tensor(dp_mm_out(T("[[nan, nan]]"), ones(1, 0), ones(0, 2)), "[[0, 0]]");
    assert_tensor(dp_addmm_ex(T("[1, 2]"), ones(2, 0), ones(0, 2), dp_int(3), dp_int(1)),
                  "[[3, 6], [3, 6]]");
    assert_shape(dp_mm(ones(0, 3), ones(3, 2)), 0, 2);
    assert_shape(dp_addmm(ones(1), ones(2, 3), ones(3, 0)), 2, 0);
}

TEST(the_addend_broadcasts) {
    assert_tensor(dp_addmm(T("[[1], [2]]"), ones(2, 3), ones(3, 2)), "[[4, 4], [5, 5]]");
    assert_tensor(dp_addmm(T("1"), ones(1, 3), ones(3, 2)), "[[4, 4]]");
}

TEST(halves_are_accumulated_in_float) {
    dp_tensor *row = filled(DP_BF16, DP_INTS(1, 1024), 1);
    assert_tensor(dp_mm(row, dp_t(row)), "bf16 [[1024]]");
    assert_tensor(dp_dot(dp_select(row, 0, 0), dp_select(row, 0, 0)), "bf16 1024");
    dp_tensor *deep = filled(DP_BF16, DP_INTS(4096, 8), 1);
    assert_same(dp_mm(dp_t(deep), deep), filled(DP_BF16, DP_INTS(8, 8), 4096));
    assert_same(dp_mv(dp_t(deep), dp_select(deep, 1, 0)), filled(DP_BF16, DP_INTS(8), 4096));
}

TEST(operands_that_do_not_fit_are_refused) {
    dp_tensor *x = ones(1, 1), *integer = T("i64 [[1]]"), *truth = T("bool [[1]]");
    assert_fails(dp_mm(ones(2), ones(2, 2)), DP_ERROR_SHAPE, "aten::mm", "shape 2 ", "matrices");
    assert_fails(dp_mm(x, T("f64 [[1]]")), DP_ERROR_DTYPE, "self is float32", "mat2 is float64");
    assert_fails(dp_mm(truth, truth), DP_ERROR_DTYPE, "aten::mm", "bool");
    assert_fails(dp_addmm(T("f64 1"), x, x), DP_ERROR_DTYPE, "aten::addmm", "float64");
    assert_fails(dp_addmm(ones(1, 1, 1), x, x), DP_ERROR_SHAPE, "1x1x1");
    assert_fails(dp_addmm_ex(integer, integer, integer, dp_float(0.5), dp_int(1)), DP_ERROR_DTYPE,
                 "beta is 0.5");
}

TEST(linear_works_over_the_last_of_any_number_of_dimensions) {
    dp_tensor *weight = T("[[1, 0], [1, 1], [0, 2]]"), *bias = T("[10, 20, 30]");
    assert_tensor(dp_linear(T("[1, 2]"), weight, bias), "[11, 23, 34]");
    assert_tensor(dp_linear(T("[[1, 2]]"), weight, bias), "[[11, 23, 34]]");
    assert_tensor(dp_linear(T("[[1, 2]]"), weight, DP_NONE), "[[1, 3, 4]]");
    FOR_EACH(how, arrangements) {
        assert_tensor(dp_linear(arranged(iota(2, 2, 2), *how), weight, bias),
                      "[[[10, 21, 32], [12, 25, 36]], [[14, 29, 40], [16, 33, 44]]]");
    }
    assert_tensor(dp_linear(iota(2, 1, 2), weight, T("[[[1]], [[2]]]")),
                  "[[[1, 2, 3]], [[4, 7, 8]]]");
    assert_tensor(dp_linear(iota(2, 2), T("[1, 1]"), T("5")), "[6, 10]");
    assert_shape(dp_linear(ones(0, 4, 2), weight, bias), 0, 4, 3);
    assert_tensor(dp_linear(ones(1, 1, 0), ones(3, 0), bias), "[[[10, 20, 30]]]");
}

TEST(linear_takes_the_odd_biases_that_pytorch_takes) {
    dp_tensor *weight = T("[[1, 0], [1, 1], [0, 2]]");
    assert_tensor(dp_linear(T("[1, 2]"), weight, T("[[10, 20, 30]]")), "[11, 23, 34]");
    assert_tensor(dp_linear(iota(2, 1, 2), weight, T("[[10], [20]]")),
                  "[[[10, 11, 12]], [[22, 25, 26]]]");
    assert_tensor(dp_linear(iota(2, 1, 2), weight, T("f64 1")), "[[[1, 2, 3]], [[3, 6, 7]]]");
    assert_fails(dp_linear(T("[1, 2]"), weight, ones(2, 3)), DP_ERROR_SHAPE, "aten::linear", "2x3");
}

TEST(linear_names_its_own_arguments) {
    assert_fails(dp_linear(ones(2, 3), ones(4, 5), DP_NONE), DP_ERROR_SHAPE, "aten::linear",
                 "input has shape 2x3", "weight has shape 4x5");
    assert_fails(dp_linear(T("1"), ones(1, 1), DP_NONE), DP_ERROR_SHAPE, "input has shape ()");
    assert_fails(dp_linear(T("f64 [1]"), ones(1, 1), DP_NONE), DP_ERROR_DTYPE, "input is float64",
                 "weight is float32");
}
