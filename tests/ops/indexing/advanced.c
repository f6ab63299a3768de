/* index, index_put and masked_scatter. */
#include "helpers.h"

TEST(a_mask_indexes_the_dimensions_where_it_stands) {
    dp_tensor *x = iota(2, 2, 3), *square = T("bool [[0, 1], [1, 0]]");
    assert_tensor(dp_index(x, DP_TENSORS(DP_NONE, T("bool [0, 1]"))),
                  "[[[3, 4, 5]], [[9, 10, 11]]]");
    assert_tensor(dp_index(x, DP_TENSORS(square, T("i64 [2, 0]"))), "[5, 6]");
    assert_tensor(dp_index(x, DP_TENSORS(DP_NONE, T("u8 [[0, 0, 7], [1, 0, 0]]"))),
                  "[[2, 3], [8, 9]]");
    assert_tensor(dp_index(arranged(x, COLUMN_MAJOR), DP_TENSORS(square, DP_NONE)),
                  "[[3, 4, 5], [6, 7, 8]]");
    assert_tensor(dp_index_put(iota(2, 2), DP_TENSORS(DP_NONE, T("bool [0, 1]")), T("9")),
                  "[[0, 9], [2, 9]]");
    assert_tensor(dp_index_put(iota(2, 2), DP_TENSORS(T("u8 [0, 2]")), T("9")), "[[0, 1], [9, 9]]");
}

TEST(a_mask_without_dimensions_adds_one) {
    assert_tensor(dp_index(T("[1, 2]"), DP_TENSORS(T("bool 1"))), "[[1, 2]]");
    assert_shape(dp_index(T("[1, 2]"), DP_TENSORS(T("bool 0"))), 0, 2);
}

TEST(indices_that_a_slice_separates_come_first) {
    dp_tensor *x = iota(1, 2, 3, 2), *wide = T("i64 [1, 0]"), *narrow = T("i32 [0, -1]");
    const dp_tensors apart = DP_TENSORS(DP_NONE, wide, DP_NONE, narrow);
    assert_tensor(dp_index(x, apart), "[[[6, 8, 10]], [[1, 3, 5]]]");
    assert_tensor(dp_index(x, DP_TENSORS(DP_NONE, wide, narrow)), "[[[6, 7], [4, 5]]]");
    assert_tensor(dp_index_put(dp_zeros_like(x), apart, T("[[[1]], [[2]]]")),
                  "[[[[0, 2], [0, 2], [0, 2]], [[1, 0], [1, 0], [1, 0]]]]");
}

TEST(repeated_and_negative_indices_accumulate) {
    static const dp_dtype dtypes[] = {DP_I16, DP_I32, DP_I64, DP_F16, DP_F32, DP_F64};
    const dp_tensors indices = DP_TENSORS(T("i64 [2, -1, 0, 2]"));
    FOR_EACH(dtype, dtypes) for (int64_t size = 3; size < 100; size *= 20) {
        checking("%s, size %d", dp_dtype_name(*dtype), (int)size);
        dp_tensor *self = dp_select(filled(*dtype, DP_INTS(3, size / 3), 1), 1, 0);
        assert_same(dp_index_put_ex_(self, indices, typed("[1, 10, 100, 1000]", *dtype), true),
                    typed("[101, 1, 1012]", *dtype));
    }
}

TEST(every_dimension_may_have_an_index) {
    dp_tensor *x = iota(2, 2, 2, 2, 2, 2, 2, 2), *up = T("i64 [0, 1]"), *down = T("i32 [-1, 0]");
    const dp_tensors all = DP_TENSORS(up, down, up, up, down, down, T("i64 [[0], [1]]"), up);
    assert_tensor(dp_index(x, all), "[[76, 177], [78, 179]]");
    assert_ok(dp_index_put_ex_(x, all, T("[1000, 2000]"), true));
    assert_tensor(dp_index(x, all), "[[1076, 2177], [1078, 2179]]");
    dp_tensor *bad = T("i64 [2, 2]");
    assert_bad_index(dp_index_put_(x, DP_TENSORS(up, up, up, up, up, bad, up, up), T("5")),
                     "indices[5] holds 2");
    assert_tensor(dp_sum(x), "38640");
}

TEST(an_index_out_of_range_is_named) {
    static const char *const culprits[] = {"3", "-4", "4294967296"};
    static const char *const columns[] = {"i64 [0, 3]", "i32 [0, -4]", "i64 [0, 4294967296]"};
    for (int i = 0; i < 2 * DP_COUNT(columns); i++) {
        const dp_tensors indices = DP_TENSORS(T("i64 [-2, 1]"), T(columns[i / 2]));
        dp_tensor *self = iota(2, 3);
        assert_bad_index(dp_index(self, indices), "aten::index", "indices[1]", culprits[i / 2]);
        assert_bad_index(dp_index_put_ex_(self, indices, T("9"), i % 2), "aten::index_put_",
                         "indices[1]", culprits[i / 2], "size 3");
        /* The CPU checks every index before it writes, and CUDA skips the bad index. */
        assert_same(self, device.type == DP_CPU ? iota(2, 3) : T("[[9, 1, 2], [3, 4, 5]]"));
    }
    assert_fails(dp_index(ones(0, 2), DP_TENSORS(T("i64 [0]"))), DP_ERROR_INDEX, "must be empty");
}

TEST(indices_that_do_not_fit_are_named) {
    dp_tensor *x = ones(2, 3), *pair = T("i64 [0, 1]");
    assert_fails(dp_index(x, DP_TENSORS(DP_NONE)), DP_ERROR_ARGUMENT, "must hold a tensor");
    assert_fails(dp_index(x, DP_TENSORS(pair, pair, pair)), DP_ERROR_INDEX, "3 dimensions", "2x3");
    assert_fails(dp_index(x, DP_TENSORS(T("[0]"))), DP_ERROR_DTYPE, "indices[0]", "float32");
    assert_fails(dp_index(x, DP_TENSORS(DP_NONE, T("bool [1, 0]"))), DP_ERROR_SHAPE,
                 "indices[1] is a mask of shape 2", "3 from dimension 1");
    assert_fails(dp_index(x, DP_TENSORS(pair, T("i64 [0, 1, 2]"))), DP_ERROR_SHAPE, "indices[0]",
                 "indices[1]", "broadcast");
    assert_fails(dp_index(x, DP_TENSORS(filled(DP_I64, DP_INTS(1, 1, 1, 1, 1, 1, 1, 1), 0))),
                 DP_ERROR_SHAPE, "9 dimensions");
    assert_fails(dp_index_put(x, DP_TENSORS(pair), ones(2)), DP_ERROR_SHAPE, "values", "2x3");
    assert_fails(dp_index_put(x, DP_TENSORS(pair), pair), DP_ERROR_DTYPE, "values", "int64");
    assert_fails(dp_index(x, DP_TENSORS(dp_to(pair, (dp_options){.device = dp_meta()}))),
                 DP_ERROR_DEVICE, "indices[0]");
    assert_fails(dp_index_put_(dp_expand(T("1"), DP_INTS(2)), DP_TENSORS(pair), T("1")),
                 DP_ERROR_SHAPE, "overlap");
}

TEST(indices_and_a_single_value_may_be_on_the_cpu) {
    dp_tensor *x = leaf("[[0, 1], [2, 3]]"), *rows = on_cpu("i32 [1, 1]");
    dp_tensor *mask = on_cpu("bool [0, 1]");
    assert_tensor(gradient(dp_index(x, DP_TENSORS(rows, mask)), "[1, 2]", x), "[[0, 0], [0, 3]]");
    assert_tensor(dp_index_put_ex(iota(2), DP_TENSORS(rows), on_cpu("5"), true), "[0, 11]");
    assert_tensor(dp_index_put(iota(2), DP_TENSORS(mask), on_cpu("5")), "[0, 5]");
    assert_tensor(dp_index_put_ex(iota(2), DP_TENSORS(mask), on_cpu("[5]"), true), "[0, 6]");
}

TEST(what_overlaps_the_target_is_read_as_it_was) {
    dp_tensor *x = T("i64 [1, 2, 3, 0]"), *flags = T("bool [1, 0, 0]");
    assert_tensor(dp_index_put_(x, DP_TENSORS(x), x), "i64 [0, 1, 2, 3]");
    assert_tensor(dp_index_put_ex_(x, DP_TENSORS(T("bool [0, 1, 1, 1]")), dp_select(x, 0, 1), true),
                  "i64 [0, 2, 3, 4]");
    assert_ok(dp_index_put_(dp_narrow(flags, 0, 1, 2), DP_TENSORS(dp_narrow(flags, 0, 0, 2)),
                            T("bool 1")));
    assert_tensor(flags, "bool [1, 1, 0]");
}

TEST(the_meta_device_gives_shapes_but_counts_no_mask) {
    const dp_options meta = {.device = dp_meta()};
    dp_tensor *x = dp_to(ones(4, 3), meta), *mask = dp_to(filled(DP_BOOL, DP_INTS(4), 1), meta);
    assert_shape(dp_index(x, DP_TENSORS(DP_NONE, dp_to(T("i64 [[9, 9]]"), meta))), 4, 1, 2);
    assert_shape(dp_index(x, DP_TENSORS(on_cpu("bool [1, 0, 1, 0]"))), 2, 3);
    assert_shape(dp_index_put(x, DP_TENSORS(mask), on_cpu("1")), 4, 3);
    assert_fails(dp_index(x, DP_TENSORS(mask)), DP_ERROR_DEVICE, "depends on the data");
}

/* A long segment, and a table that is too large to convert. */
TEST(sums_of_16_bit_floats_are_rounded_once) {
    enum { COUNT = 40960 };
    const dp_tensors indices = DP_TENSORS(filled(DP_I64, DP_INTS(COUNT), -1));
    FOR_EACH(dtype, floating_dtypes) {
        DP_SCOPE;
        dp_tensor *table = filled(*dtype, DP_INTS(3L * COUNT, 3), 0);
        assert_ok(dp_index_put_ex_(table, indices, typed("[1, 0, -0.5]", *dtype), true));
        assert_same(dp_narrow(table, 0, -2, 2), typed("[[0, 0, 0], [40960, 0, -20480]]", *dtype));
    }
}

/* Threads divide the table's memory among them. */
static void check_threads(int64_t width, bool accumulate) {
    DP_SCOPE;
    enum { ELEMENTS = 1 << 20, VALUES = 1 << 18 };
    const int64_t rows = ELEMENTS / width, count = VALUES / width;
    const dp_tensor *index = whole(DP_I64, DP_INTS(count), rows);
    const dp_tensor *values = accumulate ? whole(DP_F32, DP_INTS(count, width), 9)
                                         : dp_index(iota(rows, width), DP_TENSORS(index));
    const double *chosen = values_of(index), *numbers = values_of(values);
    double *expected = new_values(ELEMENTS);
    for (int64_t i = 0; i < VALUES; i++) {
        double *element = &expected[(int64_t)chosen[i / width] * width + i % width];
        *element = numbers[i] + (accumulate ? *element : 0);
    }
    dp_tensor *table = filled(DP_F32, DP_INTS(rows, width), 0);
    assert_values(dp_index_put_ex_(table, DP_TENSORS(index), values, accumulate), expected,
                  EXACTLY);
}

TEST(threads_lose_no_value) {
    const int threads = dp_num_threads();
    assert_ok(dp_set_num_threads(3));
    for (int i = 0; i < 4; i++) check_threads(i / 2 ? 16 : 1, i % 2);
    assert_ok(dp_set_num_threads(threads));
}

TEST(masked_scatter_needs_an_element_for_each_place) {
    assert_refused(dp_masked_scatter(ones(2, 2), T("bool [1, 0]"), T("[5]")),
                   "mask has more true elements than source");
}
