/* gather, index_select, embedding, and the scatters. */
#include "helpers.h"

/* Where element `i` of `index`, of three dimensions, points in a row-major tensor. */
static int64_t offset_of(const dp_tensor *input, int dim, const dp_tensor *index, int64_t i,
                         double chosen) {
    const int64_t *sizes = index->impl->sizes, *its = input->impl->sizes;
    int64_t at[] = {i / sizes[2] / sizes[1], i / sizes[2] % sizes[1], i % sizes[2]};
    at[dim] = (int64_t)chosen;
    return (at[0] * its[1] + at[1]) * its[2] + at[2];
}

static dp_tensor *expected_gather(const dp_tensor *input, int dim, const dp_tensor *index) {
    const double *elements = values_of(input), *indices = values_of(index);
    double *values = new_values(dp_numel(index));
    for (int64_t i = 0; i < dp_numel(index); i++)
        values[i] = elements[offset_of(input, dim, index, i, indices[i])];
    return from_values(values, dp_dtype_of(input), dp_sizes(index));
}

static dp_tensor *expected_sums(const dp_tensor *input, int dim, const dp_tensor *index,
                                const dp_tensor *src, double alpha) {
    const double *values = values_of(src), *indices = values_of(index);
    double *elements = values_of(input);
    for (int64_t i = 0; i < dp_numel(index); i++)
        elements[offset_of(input, dim, index, i, indices[i])] += alpha * values[i];
    return from_values(elements, dp_dtype_of(input), dp_sizes(input));
}

static void check_gather_and_scatter(dp_dtype dtype, arrangement how, dp_ints sizes, int dim,
                                     int64_t count) {
    DP_SCOPE;
    checking("%s, %s, along %d", dp_dtype_name(dtype), arrangement_name(how), dim);
    int64_t taken[3], line[] = {1, 1, 1};
    memcpy(taken, sizes.ints, sizeof taken);
    taken[dim] = line[dim] = count;
    const dp_ints shape = dp_int_list(taken, 3);
    const dp_tensor *input = arranged(whole(dtype, sizes, 4), how);
    const dp_tensor *src = arranged(whole(dtype, shape, 4), how);

    const dp_tensor *index = arranged(whole(DP_I64, shape, sizes.ints[dim]), how);
    const dp_tensor *found = expected_gather(input, dim, index);
    assert_same(dp_gather(input, dim, index), found);
    assert_same(dp_scatter_add_(arranged(input, how), dim, index, src),
                expected_sums(input, dim, index, src, 1));
    const dp_tensor *put_back = dp_scatter_(arranged(dp_zeros_like(input), how), dim, index, found);
    assert_same(expected_gather(put_back, dim, index), found);

    const dp_tensor *vector = arranged(whole(DP_I32, DP_INTS(count), sizes.ints[dim]), how);
    index = dp_expand(dp_reshape(vector, dp_int_list(line, 3)), shape);
    found = expected_gather(input, dim, index);
    assert_same(dp_index_select(input, dim, vector), found);
    assert_same(dp_index_add_ex_(arranged(input, how), dim, vector, src, dp_int(2)),
                expected_sums(input, dim, index, src, 2));
    put_back = dp_scatter_(arranged(dp_zeros_like(input), how), dim, index, found);
    assert_same(expected_gather(put_back, dim, index), found);
}

TEST(gather_and_scatter_agree_with_plain_loops_in_every_dtype_and_layout) {
    FOR_EACH(dtype, all_dtypes) FOR_EACH(how, arrangements) {
        for (int dim = 0; dim < 3; dim++)
            check_gather_and_scatter(*dtype, *how, DP_INTS(3, 4, 35), dim, 6);
    }
}

TEST(threads_lose_no_addition) {
    const int threads = dp_num_threads();
    assert_ok(dp_set_num_threads(4));
    for (int dim = 0; dim < 3; dim++) {
        check_gather_and_scatter(DP_F32, ROW_MAJOR, DP_INTS(13, 11, 600), dim, dim == 2 ? 700 : 17);
        check_gather_and_scatter(DP_F16, PADDED_ROWS, DP_INTS(1, 40, 1100), dim,
                                 dim == 0 ? 3 : 200);
    }
    assert_ok(dp_set_num_threads(threads));
}

TEST(scatter_writes_only_where_the_index_says) {
    dp_tensor *self = iota(3, 3), *src = T("[[10, 20, 30], [40, 50, 60]]");
    assert_tensor(dp_scatter(self, 0, T("i64 [[2, 0]]"), src),
                  "[[0, 20, 2], [3, 4, 5], [10, 7, 8]]");
    assert_tensor(dp_scatter(self, -1, T("i32 [[2], [1]]"), src),
                  "[[0, 1, 10], [3, 40, 5], [6, 7, 8]]");
    assert_same(self, iota(3, 3));
}

TEST(the_gradient_of_embedding_is_the_same_each_time) {
    const dp_tensor *rows = sample(DP_F32, DP_INTS(20000, 8), -1, 1);
    const dp_tensor *indices = dp_to(sample(DP_F32, DP_INTS(20000), 0, 5), as(DP_I64));
    assert_same(dp_embedding_dense_backward(rows, indices, 6, -1, false),
                dp_embedding_dense_backward(rows, indices, 6, -1, false));
}

TEST(embedding_takes_indices_of_any_shape) {
    dp_tensor *weight = iota(3, 2);
    assert_tensor(dp_embedding(weight, T("i64 2")), "[4, 5]");
    assert_tensor(dp_embedding(weight, dp_t(T("i32 [[2, 0], [1, 2]]"))),
                  "[[[4, 5], [2, 3]], [[0, 1], [4, 5]]]");
    assert_shape(dp_embedding(weight, T("i64 []")), 0, 2);
    assert_fails(dp_embedding(weight, filled(DP_I64, DP_INTS(1, 1, 1, 1, 1, 1, 1, 1), 0)),
                 DP_ERROR_SHAPE, "9 dimensions");
}

TEST(tensors_without_dimensions_count_as_one_element) {
    assert_tensor(dp_gather(T("5"), 0, T("i64 [0, 0]")), "[5, 5]");
    assert_tensor(dp_gather(T("[4, 5]"), -1, T("i64 1")), "5");
    assert_tensor(dp_index_select(T("5"), 0, T("i64 [0]")), "5");
    assert_tensor(dp_index_select(iota(2, 2), 1, T("i64 1")), "[[1], [3]]");
    assert_tensor(dp_scatter(T("[1, 1]"), 0, T("i64 [1]"), T("5")), "[1, 5]");
    assert_tensor(dp_scatter_add(T("f16 1"), 0, T("i64 [0, 0]"), T("f16 [5, 6]")), "f16 12");
    assert_tensor(dp_index_add(T("bf16 1"), 0, T("i64 [0]"), T("bf16 2")), "bf16 3");
}

TEST(an_empty_index_does_nothing) {
    assert_shape(dp_gather(ones(2, 3), 0, filled(DP_I64, DP_INTS(0, 7), 0)), 0, 7);
    assert_shape(dp_index_select(ones(0, 3), 0, T("i64 []")), 0, 3);
    assert_shape(dp_index_select(ones(0, 3), 1, T("i64 [2]")), 0, 1);
    assert_tensor(dp_scatter(T("[1, 2]"), 0, T("i64 []"), T("[3]")), "[1, 2]");
    assert_tensor(dp_index_add(T("[1, 2]"), 0, T("i64 []"), T("[]")), "[1, 2]");
}

TEST(an_index_out_of_range_is_an_error_and_none_wraps) {
    static const char *const culprits[] = {"3", "-1", "4294967296", "-4294967296"};
    static const char *const indices[] = {"i64 [0, 3]", "i32 [0, -1]", "i64 [4294967296, 0]",
                                          "i64 [0, -4294967296]"};
    static const dp_dtype dtypes[] = {DP_F32, DP_BF16};
    FOR_EACH(dtype, dtypes) for (int i = 0; i < DP_COUNT(indices); i++) {
        checking("%s, in %s", indices[i], dp_dtype_name(*dtype));
        dp_tensor *index = T(indices[i]), *self = typed("[1, 2, 3]", *dtype);
        dp_tensor *src = typed("[10, 10]", *dtype);
        assert_bad_index(dp_embedding(ones(3, 40), index), "aten::embedding", "indices",
                         culprits[i]);
        assert_bad_index(dp_index_select(self, 0, index), "aten::index_select", culprits[i]);
        assert_bad_index(dp_gather(self, 0, index), "aten::gather", culprits[i], "size 3");
        assert_bad_index(dp_scatter(self, 0, index, src), "aten::scatter", culprits[i]);
        assert_bad_index(dp_index_add(self, 0, index, src), "aten::index_add", culprits[i]);
        assert_bad_index(dp_embedding_dense_backward(ones(2, 4), index, 3, -1, false), culprits[i]);
        assert_bad_index(dp_scatter_add_(self, 0, index, src), "aten::scatter_add_", culprits[i]);
        /* The CPU checks every index before it writes, and CUDA skips the bad index. */
        assert_same(self, typed(device.type == DP_CPU ? "[1, 2, 3]" : "[11, 2, 3]", *dtype));
    }
    assert_fails(dp_index_select(ones(0, 3), 0, T("i64 [0]")), DP_ERROR_INDEX, "must be empty");
}

TEST(a_bad_index_leaves_out_alone_on_the_cpu) {
    dp_tensor *out = on_cpu("[7, 7]");
    assert_fails(dp_gather_out(out, on_cpu("[1, 2]"), 0, on_cpu("i64 [0, 2]")), DP_ERROR_INDEX,
                 "2");
    assert_same(out, on_cpu("[7, 7]"));
}

TEST(arguments_that_do_not_fit_are_named) {
    dp_tensor *self = ones(2, 3), *index = T("i64 [[0, 0]]"), *vector = T("i64 [0]");
    assert_fails(dp_gather(self, 0, vector), DP_ERROR_SHAPE, "as many dimensions");
    assert_fails(dp_gather(self, 2, index), DP_ERROR_INDEX, "dim");
    assert_fails(dp_gather(self, 0, T("[[0]]")), DP_ERROR_DTYPE, "index", "float32");
    assert_fails(dp_gather(ones(2, 1), 0, index), DP_ERROR_SHAPE, "1x2", "self's 2x1");
    assert_fails(dp_scatter(self, 0, index, ones(1, 1)), DP_ERROR_SHAPE, "src's 1x1");
    assert_fails(dp_scatter_add(self, 0, index, index), DP_ERROR_DTYPE, "src", "int64");
    assert_fails(dp_index_select(self, 0, index), DP_ERROR_SHAPE, "vector");
    assert_fails(dp_index_add(self, 0, vector, ones(1, 1)), DP_ERROR_SHAPE, "source", "1x3");
    assert_fails(dp_index_add_ex(vector, 0, vector, vector, dp_float(0.5)), DP_ERROR_DTYPE,
                 "alpha");
    assert_fails(dp_embedding(ones(3), vector), DP_ERROR_SHAPE, "weight", "matrix");
    assert_fails(dp_embedding_dense_backward(self, vector, 4, -1, false), DP_ERROR_SHAPE, "2x3");
}

TEST(an_input_that_overlaps_the_target_is_read_as_it_was) {
    dp_tensor *rotation = T("i64 [1, 2, 3, 0]"), *x = iota(4);
    assert_tensor(dp_gather_out(x, x, 0, rotation), "[1, 2, 3, 0]");
    assert_tensor(dp_index_select_out(x, x, 0, rotation), "[2, 3, 0, 1]");
    assert_tensor(dp_scatter_(x, 0, rotation, x), "[1, 2, 3, 0]");
    assert_tensor(dp_index_add_(x, 0, rotation, x), "[1, 3, 5, 3]");
    assert_tensor(dp_scatter_add_(rotation, 0, rotation, T("i64 [100, 200, 300, 400]")),
                  "i64 [401, 102, 203, 300]");
}

TEST(a_target_that_overlaps_itself_is_refused) {
    dp_tensor *repeated = dp_expand(T("[0]"), DP_INTS(2)), *index = T("i64 [0, 1]");
    assert_fails(dp_scatter_(repeated, 0, index, ones(2)), DP_ERROR_SHAPE, "overlap");
    assert_fails(dp_index_add_(repeated, 0, index, ones(2)), DP_ERROR_SHAPE, "overlap");
    assert_fails(dp_gather_out(repeated, ones(2), 0, index), DP_ERROR_SHAPE, "overlap");
}

TEST(out_keeps_its_neighbours_and_its_shape) {
    dp_tensor *base = filled(DP_F32, DP_INTS(4), 9), *index = T("i64 [1, 0]");
    dp_tensor *out = strided(base, DP_INTS(2), DP_INTS(2), 0);
    assert_ok(dp_index_select_out(out, iota(2), 0, index));
    assert_tensor(base, "[1, 9, 0, 9]");
    assert_ok(dp_scatter_add_out(out, ones(2), 0, index, iota(2)));
    assert_tensor(base, "[2, 9, 1, 9]");
    assert_fails(dp_gather_out(out, iota(3), 0, T("i64 [0, 1, 2]")), DP_ERROR_SHAPE, "out");
    assert_tensor(base, "[2, 9, 1, 9]");
    assert_tensor(dp_embedding_out(T("[]"), iota(2, 1), index), "[[1], [0]]");
}

TEST(offsets_go_past_32_bits) {
    const int64_t far = (int64_t)1 << 31;
    dp_tensor *bytes = dp_empty_ex(DP_INTS(far + 2), as(DP_U8), DP_ANY_FORMAT);
    dp_tensor *index = from_values((double[]){(double)far + 1, 1}, DP_I64, DP_INTS(2));
    assert_ok(dp_scatter_(bytes, 0, index, T("u8 [5, 6]")));
    assert_tensor(dp_gather(bytes, 0, index), "u8 [5, 6]");
    dp_tensor *rows = strided(bytes, DP_INTS(3, 1), DP_INTS(far / 2, 1), 1);
    assert_ok(dp_index_add_(rows, 0, T("i32 [2, 2]"), T("u8 [[1], [2]]")));
    assert_tensor(dp_embedding(rows, T("i32 [2, 0]")), "u8 [[8], [6]]");
    assert_tensor(dp_tril_ex_(strided(bytes, DP_INTS(1, 2), DP_INTS(1, far), 1), 0), "u8 [[6, 0]]");
    assert_tensor(dp_slice(bytes, 0, dp_int(-1), DP_ABSENT), "u8 [0]");
}

TEST(repeated_indices_add_up_in_every_float) {
    enum { COUNT = 40960 };
    dp_tensor *index = filled(DP_I64, DP_INTS(COUNT), 1);
    FOR_EACH(dtype, floating_dtypes) {
        checking("%s", dp_dtype_name(*dtype));
        dp_tensor *self = typed("[3, 0]", *dtype), *src = filled(*dtype, DP_INTS(COUNT), 1);
        assert_same(dp_scatter_add(self, 0, index, src), typed("[3, 40960]", *dtype));
        assert_same(dp_index_add(self, 0, index, src), typed("[3, 40960]", *dtype));
        assert_same(dp_embedding_dense_backward(dp_unsqueeze(src, 1), index, 2, -1, false),
                    typed("[[0], [40960]]", *dtype));
    }
}

TEST(alpha_of_zero_does_not_read_source) {
    assert_tensor(dp_index_add_ex(T("[1]"), 0, T("i64 [0]"), T("[nan]"), dp_int(0)), "[1]");
    assert_tensor(dp_index_add_ex(T("bool [1]"), 0, T("i64 [0]"), T("bool [1]"), dp_int(-1)),
                  "bool [1]");
}

TEST(the_gradient_of_a_gather_adds_where_an_index_repeats) {
    dp_tensor *index = T("i64 [2, 0, 2]"), *x = leaf("[0, 0, 0]");
    assert_tensor(gradient(dp_gather(x, 0, index), "[1, 2, 4]", x), "[2, 0, 5]");
    x = leaf("[0, 0, 0]");
    assert_tensor(gradient(dp_index_select(x, 0, index), "[1, 2, 4]", x), "[2, 0, 5]");
    x = leaf("[[0], [0], [0]]");
    assert_tensor(gradient(dp_embedding(x, index), "[[1], [2], [4]]", x), "[[2], [0], [5]]");
    x = leaf("[[0], [0], [0]]");
    assert_tensor(gradient(dp_embedding_ex(x, index, 0, true, false), "[[1], [2], [4]]", x),
                  "[[0], [0], [2.5]]");
    assert_fails(dp_backward(dp_sum(dp_embedding_ex(x, index, -1, false, true))),
                 DP_ERROR_UNSUPPORTED, "sparse");
}

TEST(the_gradients_of_the_scatters) {
    dp_tensor *self = leaf("[0, 0, 0]"), *src = leaf("[0, 0, 0]"), *index = T("i64 [2, 0]");
    assert_tensor(gradient(dp_scatter(self, 0, index, src), "[1, 2, 4]", self), "[0, 2, 0]");
    assert_tensor(dp_grad(src), "[4, 1, 0]");
    self = leaf("[0, 0, 0]"), src = leaf("[0, 0]");
    assert_tensor(gradient(dp_scatter_add(self, 0, index, src), "[1, 2, 4]", self), "[1, 2, 4]");
    assert_tensor(dp_grad(src), "[4, 1]");
    src = leaf("[0, 0]");
    assert_tensor(gradient(dp_index_add_ex_(ones(3), 0, index, src, dp_int(3)), "[1, 2, 4]", src),
                  "[12, 3]");
}

TEST(the_meta_device_gives_shapes_and_errors) {
    const dp_options meta = {.device = dp_meta()};
    dp_tensor *self = dp_to(ones(4, 3), meta), *index = dp_to(T("i64 [9, 9]"), meta);
    assert_shape(dp_embedding(self, index), 2, 3);
    assert_shape(dp_index_add(self, 0, index, dp_index_select(self, 0, index)), 4, 3);
    assert_shape(dp_embedding_dense_backward(dp_embedding(self, index), index, 7, 1, true), 7, 3);
    assert_shape(dp_triu(self), 4, 3);
    assert_fails(dp_scatter(self, 0, index, self), DP_ERROR_SHAPE, "as many dimensions");
}

TEST(tril_and_triu_agree_with_plain_loops) {
    static const int64_t diagonals[] = {INT64_MIN, -3, -2, -1, 0, 1, 3, 4, 5, INT64_MAX};
    static const dp_dtype dtypes[] = {DP_BOOL, DP_F16, DP_F32, DP_I64};
    FOR_EACH(dtype, dtypes) FOR_EACH(how, arrangements) FOR_EACH(diagonal, diagonals) {
        DP_SCOPE;
        checking("%s, %s, %g", dp_dtype_name(*dtype), arrangement_name(*how), (double)*diagonal);
        const dp_tensor *x = dp_to(dp_add_scalar(iota(2, 2, 3, 5), dp_int(1)), as(*dtype));
        double *lower = values_of(x), *upper = values_of(x);
        for (int64_t i = 0; i < dp_numel(x); i++) {
            if (i % 5 - i / 5 % 3 > *diagonal) lower[i] = 0;
            if (i % 5 - i / 5 % 3 < *diagonal) upper[i] = 0;
        }
        assert_values(dp_tril_ex_(arranged(x, *how), *diagonal), lower, EXACTLY);
        assert_values(dp_triu_ex(arranged(x, *how), *diagonal), upper, EXACTLY);
    }
}

TEST(tril_and_triu_clear_nan_and_have_gradients) {
    dp_tensor *x = leaf("[[1, nan], [inf, 4]]");
    assert_tensor(dp_tril(x), "[[1, 0], [inf, 4]]");
    assert_tensor(gradient(dp_triu(x), "[[1, 2], [3, 4]]", x), "[[1, 2], [0, 4]]");
    assert_shape(dp_tril(ones(0, 3)), 0, 3);
    assert_fails(dp_tril(ones(3)), DP_ERROR_SHAPE, "at least 2 dimensions");
    assert_fails(dp_triu_(dp_expand(ones(2), DP_INTS(2, 2))), DP_ERROR_SHAPE, "overlap");
}
