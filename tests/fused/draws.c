/* uniform() draws what dp_rand would. */
#include "my_ops.h"
#include "support/tensors.h"

static dp_tensor *drawn(dp_ints sizes) {
    return dp_rand_ex(sizes, as(DP_F32));
}

static dp_tensor *drawn_from(dp_generator *generator, dp_ints sizes) {
    return dp_rand_generator_ex(sizes, generator, as(DP_F32));
}

TEST(each_uniform_is_the_next_float32_sample_of_the_broadcast_shape) {
    const dp_ints shapes[] = {DP_INTS(1, 1), DP_INTS(3, 7), DP_INTS(0, 5), DP_INTS(37, 5001)};
    FOR_EACH(shape, shapes) {
        FOR_EACH(dtype, floating_dtypes) {
            DP_SCOPE;
            dp_tensor *full = filled(*dtype, *shape, 1);
            checking("%d elements of %s", (int)dp_numel(full), dp_dtype_name(*dtype));
            dp_manual_seed(3);
            const my_noisy_result y = my_noisy(filled(*dtype, DP_INTS(1), 1), full);
            const dp_tensor *next = drawn(DP_INTS(5));
            dp_manual_seed(3);
            assert_same(y.first, dp_to(drawn(*shape), as(*dtype)));
            assert_same(y.second, dp_to(drawn(*shape), as(*dtype)));
            assert_same(next, drawn(DP_INTS(5)));
        }
    }
}

TEST(the_numbers_do_not_depend_on_strides) {
    FOR_EACH(how, arrangements) {
        checking("%s", arrangement_name(*how));
        dp_tensor *x = arranged(ones(33, 70), *how);
        dp_manual_seed(4);
        const dp_tensor *actual = my_noisy(x, x).first;
        dp_manual_seed(4);
        assert_same(actual, drawn(DP_INTS(33, 70)));
    }
}

TEST(backward_sees_the_same_numbers_and_draws_none) {
    for (unsigned flags = 0; flags <= DP_CREATE_GRAPH; flags += DP_CREATE_GRAPH) {
        checking("flags %u", flags);
        dp_tensor *x = dp_require_grad(ones(9, 301));
        const my_noisy_result y = my_noisy(x, ones(301));
        dp_manual_seed(5);
        assert_same(dp_gradient_of(dp_sum(y.first), x, flags | DP_RETAIN_GRAPH), y.first);
        assert_same(dp_gradient_of(dp_sum(y.second), x, flags), y.second);
        const dp_tensor *next = drawn(DP_INTS(5));
        dp_manual_seed(5);
        assert_same(next, drawn(DP_INTS(5)));
    }
}

TEST(every_pass_over_a_row_sees_the_same_numbers) {
    static const int64_t sizes[] = {2, 7, 1001, 50257};
    FOR_EACH(size, sizes) {
        checking("rows of %d", (int)*size);
        dp_tensor *x = dp_require_grad(ones(3, *size));
        dp_manual_seed(6);
        const dp_tensor *actual = my_jitter(x);
        dp_manual_seed(6);
        const dp_tensor *u = drawn(dp_sizes(x));
        const dp_tensor *rolled =
            dp_cat(DP_TENSORS(dp_narrow(u, 1, *size - 1, 1), dp_narrow(u, 1, 0, *size - 1)), 1);
        const dp_tensor *expected = dp_mul(rolled, dp_lt(u, dp_amax_ex(u, DP_INTS(1), true)));
        assert_same(actual, expected);
        assert_same(dp_gradient_of(dp_sum(actual), x, 0), expected);
    }
}

TEST(a_generator_argument_is_used_and_backward_outlives_it) {
    dp_generator *own = dp_generator_create(7), *twin = dp_generator_create(7);
    dp_tensor *x = dp_require_grad(ones(3, 7));
    dp_manual_seed(8);
    const my_noisy_result y = my_noisy_ex(x, ones(7), own);
    const dp_tensor *next = drawn(DP_INTS(5));
    assert_same(y.first, drawn_from(twin, DP_INTS(3, 7)));
    assert_same(y.second, drawn_from(twin, DP_INTS(3, 7)));
    assert_same(drawn_from(own, DP_INTS(5)), drawn_from(twin, DP_INTS(5)));
    dp_generator_destroy(own);
    dp_generator_destroy(twin);
    dp_manual_seed(8);
    assert_same(next, drawn(DP_INTS(5)));
    assert_same(dp_gradient_of(dp_sum(y.second), x, 0), y.second);
}

TEST(a_call_that_is_refused_draws_nothing) {
    dp_manual_seed(9);
    assert_fails(my_noisy(ones(2), ones(3)).first, DP_ERROR_SHAPE, "my::noisy");
    const dp_tensor *next = drawn(DP_INTS(5));
    dp_manual_seed(9);
    assert_same(next, drawn(DP_INTS(5)));
}

TEST(each_replay_of_a_graph_draws_anew_for_forward_and_backward) {
    if (device.type == DP_CPU) skip_because("the CPU has no graphs");
    need_device_cache();
    dp_generator *own = dp_generator_create(10), *twin = dp_generator_create(10);
    dp_tensor *x = dp_require_grad(ones(5, 70)), *w = ones(70);
    dp_graph *graph = dp_graph_begin(device);
    assert_ok(graph);
    const my_noisy_result y = my_noisy_ex(x, w, own);
    const dp_tensor *gradient = dp_gradient_of(dp_sum(y.second), x, 0);
    assert_ok(dp_graph_end(graph));
    for (int replay = 0; replay < 3; replay++) {
        assert_ok(dp_graph_replay(graph));
        assert_same(y.first, drawn_from(twin, DP_INTS(5, 70)));
        assert_same(y.second, drawn_from(twin, DP_INTS(5, 70)));
        assert_same(gradient, y.second);
    }
    dp_graph_destroy(graph);
    dp_generator_destroy(own);
    dp_generator_destroy(twin);
}
