/* Data on its way in from the host, and back out. */
#include "support/tensors.h"

#include <stdio.h>
#include <unistd.h>

static void count_deletion(void *count) {
    ++*(int *)count;
}

TEST(from_data_copies) {
    int16_t data[] = {1, 2, 3, 4, 5, 6};
    dp_tensor *x = dp_from_data(data, DP_I16, DP_INTS(2, 3));
    data[0] = 9;
    assert_same(x, on_cpu("i16 [[1, 2, 3], [4, 5, 6]]"));
    assert_same(dp_from_data(data, DP_I16, DP_INTS()), on_cpu("i16 9"));
    assert_shape(dp_from_data(NULL, DP_F32, DP_INTS(2, 0)), 2, 0);
}

TEST(accessors_describe_the_tensor) {
    dp_tensor *x = dp_transpose(filled(DP_F16, DP_INTS(2, 3, 4), 1), 0, 1);
    assert_int_equal(dp_dim(x), 3);
    assert_int_equal(dp_numel(x), 24);
    assert_int_equal(dp_size(x, 0), 3);
    assert_int_equal(dp_size(x, -1), 4);
    assert_int_equal(dp_stride(x, -2), 12);
    assert_false(dp_is_contiguous(x));
    assert_same(dp_ones_ex(dp_sizes(x), dp_options_of(x)), x);
}

TEST(from_data_refuses_what_describes_no_tensor) {
    const float data[1] = {0};
    assert_fails(dp_from_data(NULL, DP_F32, DP_INTS(1)), DP_ERROR_ARGUMENT, "dp_from_data", "NULL");
    assert_fails(dp_from_data(data, DP_ANY_DTYPE, DP_INTS(1)), DP_ERROR_DTYPE, "0 is not a dtype");
    assert_fails(dp_from_data(data, DP_F32, DP_INTS(-1)), DP_ERROR_SHAPE, "[-1]");
    assert_fails(dp_from_data(data, DP_F32, dp_int(1)), DP_ERROR_ARGUMENT, "sizes", "list");
}

TEST(wrap_shares_the_hosts_memory_with_any_strides) {
    float data[] = {0, 1, 2, 3, 4, 5, 6, 7};
    dp_tensor *x = dp_wrap(data + 1, DP_F32, DP_INTS(2, 2), DP_INTS(1, 4), dp_cpu(), NULL, NULL);
    assert_same(x, on_cpu("[[1, 5], [2, 6]]"));
    assert_ok(dp_neg_(x));
    assert_memory_equal(data, ((float[]){0, -1, -2, 3, 4, -5, -6, 7}), sizeof data);
}

TEST(wrap_takes_memory_on_the_device) {
    dp_tensor *owner = iota(4);
    dp_tensor *x = dp_wrap(dp_data(owner), DP_F32, DP_INTS(2, 2), DP_ABSENT, device, NULL, NULL);
    assert_tensor(dp_add_(x, x), "[[0, 2], [4, 6]]");
    assert_tensor(owner, "[0, 2, 4, 6]");
}

TEST(the_deleter_waits_for_views_and_for_the_graph) {
    float data[] = {1, 2};
    int deletions = 0;
    dp_tensor *loss;
    {
        DP_SCOPE;
        dp_tensor *x =
            dp_wrap(data, DP_F32, DP_INTS(2), DP_ABSENT, dp_cpu(), count_deletion, &deletions);
        loss = dp_escape(dp_mul(dp_select(x, 0, 1), dp_require_grad(on_cpu("3"))));
    }
    assert_int_equal(deletions, 0);
    assert_ok(dp_backward(loss));
    assert_int_equal(deletions, 1);
}

TEST(a_refused_wrap_leaves_the_memory_with_the_host) {
    float data[4];
    int deletions = 0;
    const struct {
        void *data;
        dp_ints strides;
        dp_status code;
        const char *words;
    } cases[] = {
        {data, DP_INTS(-1), DP_ERROR_SHAPE, "negative"},
        {data, DP_INTS(1, 1), DP_ERROR_SHAPE, "[1, 1]"},
        {data, DP_INTS(INT64_MAX), DP_ERROR_SHAPE, "more bytes"},
        {(char *)data + 1, DP_ABSENT, DP_ERROR_ARGUMENT, "not aligned for float32"},
        {NULL, DP_ABSENT, DP_ERROR_ARGUMENT, "data is NULL"},
    };
    FOR_EACH(each, cases) {
        assert_fails(dp_wrap(each->data, DP_F32, DP_INTS(3), each->strides, dp_cpu(),
                             count_deletion, &deletions),
                     each->code, "dp_wrap", each->words);
    }
    assert_int_equal(deletions, 0);
}

TEST(to_copies_only_what_differs) {
    dp_tensor *x = dp_t(iota(2, 3));
    assert_ptr_equal(dp_data(dp_to(x, (dp_options){0})), dp_data(x));
    assert_ptr_equal(dp_data(dp_to(x, as(DP_F32))), dp_data(x));
    assert_tensor(dp_to(x, as(DP_I8)), "i8 [[0, 3], [1, 4], [2, 5]]");
    assert_strides(dp_to(x, as(DP_I8)), 1, 3);
    assert_same(dp_to(x, (dp_options){.dtype = DP_F64, .device = dp_cpu()}),
                on_cpu("f64 [[0, 3], [1, 4], [2, 5]]"));
}

TEST(to_data_gives_row_major_order_in_the_dtype_asked_for) {
    int32_t data[6];
    FOR_EACH(how, arrangements) {
        assert_ok(dp_to_data(dp_require_grad(arranged(iota(2, 3), *how)), data, DP_I32, 6));
        assert_memory_equal(data, ((int32_t[]){0, 1, 2, 3, 4, 5}), sizeof data);
        data[1] = -1;
    }
    assert_ok(dp_to_data(ones(0), NULL, DP_I32, 0));
    assert_fails(dp_to_data(iota(2, 3), data, DP_I32, 5), DP_ERROR_SHAPE, "count is 5", "2x3");
    assert_fails(dp_to_data(ones(1), NULL, DP_I32, 1), DP_ERROR_ARGUMENT, "dp_to_data", "NULL");
}

TEST(item_reads_one_element_of_any_dtype_and_shape) {
    FOR_EACH(dtype, all_dtypes) {
        double value = 0;
        assert_ok(dp_item(dp_narrow(counting(*dtype, DP_INTS(9, 1)), 0, 7, 1), &value));
        assert_true(value == (*dtype == DP_BOOL ? 1 : 7));
    }
    dp_scalar exact;
    assert_ok(dp_local_scalar_dense(T("i64 9007199254740993"), &exact));
    assert_int_equal(exact.tag, DP_TAG_INT);
    assert_int_equal(exact.integer, 9007199254740993);

    double value;
    assert_ok(dp_item(leaf("[2.5]"), &value));
    assert_true(value == 2.5);
    assert_fails(dp_item(ones(2), &value), DP_ERROR_SHAPE, "dp_item", "shape 2");
    assert_fails(dp_item(ones(0), &value), DP_ERROR_SHAPE, "dp_item", "shape 0");
    assert_fails(dp_item(ones(1), NULL), DP_ERROR_ARGUMENT, "dp_item", "NULL");
}

static const char *printed(const dp_tensor *tensor) {
    static char text[1024];
    FILE *file = tmpfile();
    assert_non_null(file);
    fflush(stdout);
    const int terminal = dup(STDOUT_FILENO);
    dup2(fileno(file), STDOUT_FILENO);
    const dp_status status = dp_print(tensor);
    fflush(stdout);
    dup2(terminal, STDOUT_FILENO);
    close(terminal);
    rewind(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    assert_ok(status);
    return text;
}

TEST(print_shows_elements_dtype_device_and_history) {
    const struct {
        dp_tensor *tensor;
        const char *start, *end;
    } cases[] = {
        {T("1.5"), "1.5, dtype=float32", ""},
        {T("f16 [nan, -inf, 0.25]"), "[nan, -inf, 0.25], dtype=float16", ""},
        {T("bool [1, 0]"), "[true, false], dtype=bool", ""},
        {T("i64 [-9223372036854775808]"), "[-9223372036854775808], dtype=int64", ""},
        {dp_t(T("i8 [[1, -20], [3, 4]]")), "[[  1,   3],\n        [-20,   4]], dtype=int8", ""},
        {iota(2, 1, 2), "[[[0, 1]],\n\n        [[2, 3]]], dtype=float32", ""},
        {ones(0, 3), "[], shape=0x3, dtype=float32", ""},
        {iota(2000), "[0, 1, 2, ..., 1997, 1998, 1999], dtype=float32", ""},
        {leaf("[1]"), "[1], dtype=float32", ", requires_grad=true"},
        {dp_neg(leaf("[1]")), "[-1], dtype=float32", ", grad_fn=NegBackward0"},
    };
    FOR_EACH(each, cases) {
        char expected[256];
        snprintf(expected, sizeof expected, "tensor(%s%s%s)\n", each->start,
                 device.type == DP_CUDA ? ", device=cuda:0" : "", each->end);
        assert_string_equal(printed(each->tensor), expected);
    }
}
