/* Handles, scopes, and when a tensor goes. */
#include "support/tensors.h"

static void count_deletion(void *count) {
    ++*(int *)count;
}

/* A tensor that adds 1 to `*deletions` when it is freed. */
static dp_tensor *watched(int *deletions) {
    static float data[] = {1, 2, 3, 4};
    *deletions = 0;
    return dp_wrap(data, DP_F32, DP_INTS(4), DP_ABSENT, dp_cpu(), count_deletion, deletions);
}

static void assert_intact(const dp_tensor *tensor) {
    DP_SCOPE;
    assert_same(tensor, on_cpu("[1, 2, 3, 4]"));
}

TEST(a_scope_releases_its_own_results_and_no_others) {
    int outer, inner;
    {
        DP_SCOPE;
        dp_tensor *x = watched(&outer);
        {
            DP_SCOPE;
            assert_ok(dp_add(x, watched(&inner)));
            assert_int_equal(inner, 0);
        }
        assert_int_equal(inner, 1);
        assert_int_equal(outer, 0);
    }
    assert_int_equal(outer, 1);
}

TEST(a_result_may_be_released_early_in_any_order_and_from_an_inner_scope) {
    static const int orders[][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                    {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    FOR_EACH(order, orders) {
        int deletions[3];
        {
            DP_SCOPE;
            dp_tensor *tensors[3];
            for (int i = 0; i < 3; i++) tensors[i] = watched(&deletions[i]);
            dp_release(tensors[(*order)[0]]);
            DP_SCOPE;
            dp_release(tensors[(*order)[1]]);
            for (int i = 0; i < 3; i++) assert_int_equal(deletions[(*order)[i]], i < 2);
        }
        for (int i = 0; i < 3; i++) assert_int_equal(deletions[i], 1);
    }
}

TEST(escape_goes_up_exactly_one_scope) {
    int deletions;
    {
        DP_SCOPE;
        dp_tensor *x;
        {
            DP_SCOPE;
            x = dp_escape(watched(&deletions));
        }
        assert_intact(x);
        assert_int_equal(deletions, 0);
    }
    assert_int_equal(deletions, 1);
}

TEST(escaping_twice_gives_two_handles) {
    int deletions;
    dp_tensor *first, *second;
    {
        DP_SCOPE;
        first = dp_escape(watched(&deletions));
        second = dp_escape(first);
    }
    dp_release(first);
    assert_intact(second);
    dp_release(second);
    assert_int_equal(deletions, 1);
}

TEST(a_kept_handle_outlasts_every_scope) {
    int deletions;
    dp_tensor *x;
    {
        DP_SCOPE;
        DP_SCOPE;
        x = dp_keep(watched(&deletions));
    }
    assert_intact(x);
    assert_int_equal(deletions, 0);
    dp_release(x);
    assert_int_equal(deletions, 1);
}

static dp_tensor *to_same_dtype(const dp_tensor *tensor) {
    return dp_to(tensor, (dp_options){.dtype = DP_F32});
}

static dp_tensor *to_same_shape(const dp_tensor *tensor) {
    return dp_reshape(tensor, DP_INTS(4));
}

static dp_tensor *escape_argument(const dp_tensor *tensor) {
    DP_SCOPE;
    return dp_escape(tensor);
}

static dp_tensor *contiguous_in_nested_scopes(const dp_tensor *tensor) {
    DP_SCOPE;
    dp_tensor *inner;
    {
        DP_SCOPE;
        inner = dp_escape(dp_contiguous(dp_contiguous(tensor)));
    }
    return dp_escape(dp_contiguous(inner));
}

TEST(a_call_that_returns_its_input_gives_a_handle_of_its_own) {
    static dp_tensor *(*const calls[])(const dp_tensor *) = {
        dp_ref,        dp_contiguous, dp_alias,        dp_detach,
        to_same_dtype, to_same_shape, escape_argument, contiguous_in_nested_scopes};
    FOR_EACH(call, calls) for (int variant = 0; variant < 4; variant++) {
        const bool needs_grad = variant & 1, input_goes_first = variant & 2;
        checking("call %d, variant %d", (int)(call - calls), variant);
        int deletions;
        dp_tensor *input = watched(&deletions);
        if (needs_grad) assert_ok(dp_require_grad(input));
        dp_tensor *result = (*call)(input);
        assert_ptr_not_equal(result, input);
        assert_ptr_equal(dp_data(result), dp_data(input));
        assert_null(dp_grad_fn_name(input));

        dp_release(input_goes_first ? input : result);
        assert_int_equal(deletions, 0);
        assert_intact(input_goes_first ? result : input);
        dp_release(input_goes_first ? result : input);
        assert_int_equal(deletions, 1);
    }
}

TEST(in_place_and_out_variants_return_their_argument_borrowed) {
    dp_tensor *x = T("[1, 2]"), *out = T("[0, 0]");
    {
        DP_SCOPE;
        assert_ptr_equal(dp_zero_(out), out);
        assert_ptr_equal(dp_add_(x, x), x);
        assert_ptr_equal(dp_add_out(out, x, x), out);
        assert_ptr_equal(dp_mul_(x, leaf("[1, 1]")), x);
    }
    assert_tensor(x, "[2, 4]");
    assert_tensor(out, "[4, 8]");
}

TEST(a_view_outlives_its_base) {
    static const int64_t lengths[] = {4, 4000}; /* in the tensor's own block, and apart from it */
    FOR_EACH(length, lengths) {
        dp_tensor *base = iota(*length);
        dp_tensor *view = dp_narrow(base, 0, 1, 2), *detached = dp_detach(view);
        dp_release(base);
        assert_ok(ones(*length)); /* which would take the base's memory */
        assert_tensor(view, "[1, 2]");
        dp_release(view);
        assert_ok(ones(*length));
        assert_tensor(detached, "[1, 2]");
    }
}

TEST(ending_a_scope_ends_those_left_open_inside_it) {
    int first, second;
    const dp_scope outer = dp_scope_begin();
    assert_ok(watched(&first));
    const dp_scope inner = dp_scope_begin();
    assert_ok(dp_escape(watched(&second)));
    dp_scope_end(outer);
    assert_int_equal(first + second, 2);
    dp_scope_end(inner);
    assert_int_equal(dp_scope_begin(), outer);
}

static void release_other(void *other) {
    dp_release(other);
}

TEST(a_deleter_may_release_another_handle_of_the_ending_scope) {
    static float data;
    int deletions;
    {
        DP_SCOPE;
        dp_tensor *older = watched(&deletions);
        assert_ok(dp_wrap(&data, DP_F32, DP_INTS(), DP_ABSENT, dp_cpu(), release_other, older));
    }
    assert_int_equal(deletions, 1);
}

static void *make_outside_any_scope(void *deletions) {
    dp_tensor *x = watched(deletions), *same = dp_contiguous(x);
    dp_release(x);
    dp_tensor *escaped = escape_argument(same);
    dp_release(same);
    dp_release(dp_neg(escaped));
    if (*(int *)deletions != 0) *(int *)deletions = -100;
    dp_release(escaped);
    return NULL;
}

TEST(without_a_scope_each_result_lasts_until_it_is_released) {
    int deletions;
    run_on_thread(make_outside_any_scope, &deletions, 0);
    assert_int_equal(deletions, 1);
}

TEST(null_and_none_pass_through) {
    dp_tensor *const values[] = {NULL, DP_NONE};
    FOR_EACH(value, values) {
        assert_ptr_equal(dp_ref(*value), *value);
        assert_ptr_equal(dp_escape(*value), *value);
        assert_ptr_equal(dp_keep(*value), *value);
        dp_release(*value);
    }
    assert_int_equal(dp_error_code(), DP_OK);
}

/* Their kernels have no scope that would release a temporary. */
TEST(a_view_leaves_nothing_else_behind) {
    int deletions;
    dp_tensor *x = watched(&deletions);
    dp_tensor *const views[] = {
        dp_alias(x),
        dp_detach(x),
        dp_as_strided(x, DP_INTS(2), DP_INTS(2)),
        dp_t(x),
        dp_transpose(x, 0, 0),
        dp_permute(x, DP_INTS(0)),
        dp_expand(x, DP_INTS(2, 4)),
        dp_squeeze_dim(x, 0),
        dp_squeeze_dims(x, DP_INTS(0)),
        dp_unsqueeze(x, 0),
        dp_select(x, 0, 1),
        dp_slice(x, 0, dp_int(1), dp_int(3)),
    };
    dp_tensor *square = dp_view(x, DP_INTS(2, 2)), *diagonal = dp_diagonal(square);
    FOR_EACH(view, views) {
        assert_ok(*view);
        dp_release(*view);
    }
    dp_release(x);
    dp_release(square);
    assert_same(diagonal, on_cpu("[1, 4]"));
    assert_int_equal(deletions, 0);
    dp_release(diagonal);
    assert_int_equal(deletions, 1);
}
