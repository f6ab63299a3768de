/* sort and topk. */
#include "support/tensors.h"

#include <math.h>
#include <stdlib.h>

/* Compares pairs of a value and its index. */
static int compare(const void *left, const void *right) {
    const double *a = left, *b = right;
    if (a[0] != b[0]) return a[0] < b[0] ? -1 : 1;
    return a[1] < b[1] ? -1 : 1;
}

/* Along the middle of three dimensions. */
static void check_order(const dp_tensor *x, bool descending) {
    DP_SCOPE;
    const int64_t count = dp_numel(x), length = dp_size(x, 1), inner = dp_size(x, 2);
    const double sign = descending ? -1 : 1;
    double *values = values_of(x), *indices = new_values(count), *pairs = new_values(2 * length);
    for (int64_t line = 0; line < count / length; line++) {
        const int64_t first = line / inner * length * inner + line % inner;
        for (int64_t i = 0; i < length; i++) {
            pairs[2 * i] = sign * values[first + i * inner];
            pairs[2 * i + 1] = (double)i;
        }
        qsort(pairs, length, 2 * sizeof *pairs, compare);
        for (int64_t i = 0; i < length; i++) {
            values[first + i * inner] = sign * pairs[2 * i];
            indices[first + i * inner] = pairs[2 * i + 1];
        }
    }
    const dp_sort_result sorted = dp_sort_ex(x, 1, descending);
    assert_values(sorted.values, values, EXACTLY);
    assert_values(sorted.indices, indices, EXACTLY);

    const int64_t counts[] = {1, 2, 5, 50, 512, 513, 3000, length};
    FOR_EACH(k, counts) {
        if (*k > length || dp_dtype_of(x) == DP_BOOL) continue;
        const dp_topk_result top = dp_topk_ex(x, *k, -2, descending, true);
        assert_same(top.values, dp_narrow(sorted.values, 1, 0, *k));
        assert_same(top.indices, dp_narrow(sorted.indices, 1, 0, *k));
    }
}

static void check_shape_in(dp_dtype dtype, const int64_t *sizes, arrangement how) {
    DP_SCOPE;
    checking("%s %s, %dx%dx%d", arrangement_name(how), dp_dtype_name(dtype), (int)sizes[0],
             (int)sizes[1], (int)sizes[2]);
    const double low = dtype == DP_U8 || dtype == DP_BOOL ? 0 : -100;
    dp_tensor *x = sample(dtype, dp_int_list(sizes, 3), low, dtype == DP_BOOL ? 1 : 100);
    check_order(arranged(x, how), how % 2);
}

TEST(every_dtype_is_sorted_stably_along_any_dimension) {
    static const int64_t shapes[][3] = {{3, 7, 1}, {2, 300, 3}, {4, 1, 2}};
    FOR_EACH(dtype, all_dtypes) FOR_EACH(shape, shapes) FOR_EACH(how, arrangements) {
        check_shape_in(*dtype, *shape, *how);
    }
}

TEST(lines_may_be_long_or_many) {
    static const int64_t shapes[][3] = {{2, 50257, 1}, {70000, 2, 1}, {2, 2048, 1},
                                        {1, 2049, 3},  {1, 8192, 2},  {30, 1025, 1}};
    FOR_EACH(shape, shapes) {
        check_shape_in(DP_F32, *shape, COLUMN_MAJOR);
        check_shape_in(DP_I8, *shape, ROW_MAJOR);
        check_shape_in(DP_F64, *shape, MISALIGNED);
    }
}

TEST(lines_may_be_in_order_already_or_constant) {
    for (int descending = 0; descending < 2; descending++) {
        check_order(iota(1, 9000, 1), descending);
        check_order(filled(DP_I32, DP_INTS(1, 9000, 1), INT32_MAX), descending);
        check_order(filled(DP_I64, DP_INTS(1, 9000, 1), -0x1p63), descending);
    }
}

TEST(nan_is_the_greatest_and_the_zeros_are_equal) {
    FOR_EACH(dtype, floating_dtypes) {
        dp_tensor *x = dp_to(T("[0, nan, -0.0, inf, -nan, -inf, 0]"), as(*dtype));
        assert_tensor(dp_sort(x).indices, "i64 [5, 0, 2, 6, 3, 1, 4]");
        assert_tensor(dp_sort_ex(x, 0, true).indices, "i64 [1, 4, 3, 0, 2, 6, 5]");
        assert_tensor(dp_topk(x, 3).indices, "i64 [1, 4, 3]");
        assert_true(signbit(values_of(dp_sort(x).values)[2]));
    }
}

TEST(integers_are_compared_exactly) {
    assert_tensor(dp_sort(T("i64 [9007199254740993, -1, 9007199254740992]")).values,
                  "i64 [-1, 9007199254740992, 9007199254740993]");
    assert_tensor(dp_sort(T("u8 [255, 0, 128]")).values, "u8 [0, 128, 255]");
    assert_tensor(dp_topk(T("i16 [-32768, 32767, 0]"), 2).values, "i16 [32767, 0]");
}

TEST(empty_and_zero_dimensional_tensors_are_in_order) {
    assert_shape(dp_sort(ones(2, 0)).indices, 2, 0);
    assert_shape(dp_topk(ones(2, 3), 0).values, 2, 0);
    assert_tensor(dp_sort(T("3")).indices, "i64 0");
    assert_tensor(dp_topk(T("3"), 1).values, "3");
}

TEST(a_tensor_may_be_sorted_into_itself) {
    dp_tensor *x = T("[3, 1, 2]"), *indices = T("i64 []");
    assert_ok(dp_sort_out(x, indices, x).values);
    assert_tensor(x, "[1, 2, 3]");
    assert_tensor(indices, "i64 [1, 2, 0]");
}

/* Two by two elements of `memory`, at a place and with strides that `code` picks. */
static dp_tensor *window(dp_tensor *memory, int code, unsigned *places) {
    static const int64_t strides[][2] = {{2, 1}, {1, 2}, {4, 1}, {4, 2}, {2, 5}};
    const int64_t *pair = strides[code % DP_COUNT(strides)], offset = code / DP_COUNT(strides);
    *places = (1U | 1U << pair[0] | 1U << pair[1] | 1U << (pair[0] + pair[1])) << offset;
    return dp_as_strided_ex(memory, DP_INTS(2, 2), dp_int_list(pair, 2), dp_int(offset));
}

TEST(outs_may_interleave_but_not_share_an_element) {
    enum { WINDOWS = 20 };
    const dp_tensor *x = T("i64 [[7, 5], [6, 8]]");
    for (int pair = 0; pair < WINDOWS * WINDOWS; pair++) {
        DP_SCOPE;
        checking("windows %d and %d", pair / WINDOWS, pair % WINDOWS);
        dp_tensor *memory = dp_zeros_ex(DP_INTS(12), dp_options_of(x));
        unsigned first, second;
        dp_tensor *values = window(memory, pair / WINDOWS, &first);
        dp_tensor *indices = window(memory, pair % WINDOWS, &second);
        if (first & second) {
            assert_fails(dp_sort_out(values, indices, x).values, DP_ERROR_ARGUMENT, "aten::sort",
                         "share elements");
            assert_tensor(dp_any(memory), "bool 0");
            continue;
        }
        assert_tensor(dp_sort_out(values, indices, x).values, "i64 [[5, 7], [6, 8]]");
        assert_tensor(indices, "i64 [[1, 0], [0, 1]]");
    }
}

TEST(bad_arguments_are_refused) {
    dp_tensor *x = ones(2, 3);
    assert_fails(dp_topk(x, 4).values, DP_ERROR_ARGUMENT, "aten::topk", "k is 4", "0 to 3", "2x3");
    assert_fails(dp_topk(x, -1).values, DP_ERROR_ARGUMENT, "k is -1");
    assert_fails(dp_topk(T("bool [1]"), 1).values, DP_ERROR_DTYPE, "aten::topk", "bool");
    assert_fails(dp_sort_ex(x, 2, false).values, DP_ERROR_INDEX, "aten::sort", "dim is 2");
}
