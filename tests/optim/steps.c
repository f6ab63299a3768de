/* An optimiser's steps, its errors, and clipping. */
#include "held.h"

#include <math.h>

/* With a constant gradient, each of Adam's steps is the learning rate. */
TEST(a_step_reaches_every_element_of_any_number_of_parameters) {
    enum { COUNT = 900 };
    static const int64_t lengths[] = {1, 0, 7, 8192, 33, 20001, 8193};
    const dp_tensor *all[COUNT];
    for (int i = 0; i < COUNT; i++) {
        const int64_t length = i % 128 < (int)DP_COUNT(lengths) ? lengths[i % 128] : 3;
        all[i] = dp_require_grad(filled(floating_dtypes[i % 4], DP_INTS(length), i % 100));
        set_gradient((dp_tensor *)all[i],
                     filled(dp_dtype_of(all[i]), DP_INTS(length), i % 3 ? 2 : -2));
    }
    dp_optimizer_options options = dp_adam_options(0.5);
    options.beta1 = options.beta2 = 0.5, options.eps = 0;
    HELD_OPTIMIZER *optimizer = dp_optimizer_create(dp_tensor_list(all, COUNT), NULL, options);
    assert_ok(dp_optimizer_step(optimizer));
    assert_ok(dp_optimizer_step(optimizer));
    for (int i = 0; i < COUNT; i++) {
        checking("parameter %d", i);
        const dp_tensor *expected = filled(DP_F64, dp_sizes(all[i]), i % 100 + (i % 3 ? -1 : 1));
        const double rounding = 4 * epsilon_of(dp_compute_dtype(dp_dtype_of(all[i])));
        assert_values(dp_detach(all[i]), values_of(expected), ((tolerance){rounding, rounding}));
    }
}

TEST(a_parameter_may_have_any_strides) {
    FOR_EACH(how, arrangements) {
        dp_tensor *w = dp_require_grad(dp_detach(arranged(iota(5, 7), *how)));
        HELD_OPTIMIZER *optimizer = dp_optimizer_create(DP_TENSORS(w), NULL, dp_sgd_options(3));
        set_gradient(w, iota(5, 7));
        assert_ok(dp_optimizer_step(optimizer));
        assert_same(dp_detach(w), dp_sub_ex(iota(5, 7), iota(5, 7), dp_int(3)));
    }
}

TEST(each_group_has_its_own_rate_which_can_change) {
    dp_tensor *a = leaf("[8]"), *b = leaf("[8]"), *idle = leaf("[8]"), *frozen = T("[8]");
    HELD_OPTIMIZER *optimizer = dp_optimizer_create(DP_TENSORS(a, idle), NULL, dp_sgd_options(1));
    assert_ok(dp_optimizer_add_group(optimizer, DP_TENSORS(b, frozen), NULL, dp_sgd_options(2)));
    assert_ok(dp_backward(dp_add(a, b)));
    assert_ok(dp_optimizer_step(optimizer));
    assert_tensor(dp_detach(dp_cat(DP_TENSORS(a, b, idle, frozen), 0)), "[7, 6, 8, 8]");
    assert_ok(dp_optimizer_set_lr(optimizer, 1, 4));
    assert_ok(dp_backward(dp_require_grad(frozen)));
    assert_ok(dp_optimizer_step(optimizer));
    assert_tensor(dp_detach(dp_cat(DP_TENSORS(a, b, idle, frozen), 0)), "[6, 2, 8, 4]");
    assert_ok(dp_optimizer_zero_grad(optimizer));
    assert_false(dp_has_grad(a) || dp_has_grad(b));
}

TEST(backward_notices_a_step_since_forward) {
    dp_tensor *w = leaf("[3]");
    HELD_OPTIMIZER *optimizer = dp_optimizer_create(DP_TENSORS(w), NULL, dp_sgd_options(1));
    const dp_tensor *loss = dp_mul(w, w);
    set_gradient(w, ones(1));
    assert_ok(dp_optimizer_step(optimizer));
    assert_fails(dp_backward(loss), DP_ERROR_AUTOGRAD, "MulBackward0");
}

TEST(wrong_parameters_and_options_are_refused) {
    dp_tensor *w = leaf("[1, 2]"), *other = leaf("[1]");
    const char *const names[] = {"w", "tied"};
    dp_optimizer_options options = dp_sgd_options(0.1);
    assert_fails(dp_optimizer_create(DP_TENSORS(w, w), names, options), DP_ERROR_ARGUMENT,
                 "dp_optimizer_create", "'tied'", "share memory");
    assert_fails(dp_optimizer_create(DP_TENSORS(dp_neg(w)), names, options), DP_ERROR_AUTOGRAD,
                 "'w' is no leaf", "NegBackward0");
    assert_fails(dp_optimizer_create(dp_tensor_list(NULL, 0), NULL, options), DP_ERROR_ARGUMENT,
                 "no parameters");
    assert_fails(
        dp_optimizer_create(DP_TENSORS(w, dp_to(ones(1), (dp_options){.device = dp_meta()})), names,
                            options),
        DP_ERROR_DEVICE, "'tied' is on meta");
    assert_fails(dp_optimizer_create(DP_TENSORS(w), NULL, (dp_optimizer_options){.lr = 1}),
                 DP_ERROR_ARGUMENT, "dp_sgd_options");
    assert_fails(dp_optimizer_create(DP_TENSORS(w), NULL, dp_adam_options(NAN)), DP_ERROR_ARGUMENT,
                 "lr is nan");

    HELD_OPTIMIZER *optimizer = dp_optimizer_create(DP_TENSORS(w), names, options);
    assert_fails(dp_optimizer_add_group(optimizer, DP_TENSORS(other), names, options),
                 DP_ERROR_ARGUMENT, "two parameters are named 'w'");
    options.nesterov = true;
    assert_fails(dp_optimizer_add_group(optimizer, DP_TENSORS(other), NULL, options),
                 DP_ERROR_ARGUMENT, "nesterov needs a momentum");
    options = dp_adamw_options(0.1), options.beta2 = 1;
    assert_fails(dp_optimizer_add_group(optimizer, DP_TENSORS(other), NULL, options),
                 DP_ERROR_ARGUMENT, "beta2 is 1");
    assert_fails(dp_optimizer_set_lr(optimizer, 1, 0.1), DP_ERROR_INDEX,
                 "group is 1, but there are 1");
    assert_fails(dp_optimizer_step(NULL), DP_ERROR_ARGUMENT, "optimizer");
}

TEST(clipping_scales_all_gradients_by_their_joint_norm) {
    enum { COUNT = 400, LENGTH = 10000 };
    const dp_tensor *all[COUNT];
    for (int i = 0; i < COUNT; i++) {
        const dp_ints sizes = DP_INTS(i == COUNT - 1 ? LENGTH - (COUNT - 1) : 1);
        all[i] = dp_require_grad(filled(floating_dtypes[i % 4], sizes, 0));
        set_gradient((dp_tensor *)all[i], filled(dp_dtype_of(all[i]), sizes, -4));
    }
    assert_tensor(dp_clip_grad_norm(dp_tensor_list(all, COUNT), 1000), "f64 400");
    assert_tensor(dp_clip_grad_norm(dp_tensor_list(all, COUNT), 100), "f64 400");
    FOR_EACH(each, all)
    assert_values(dp_grad(*each), values_of(filled(DP_F64, dp_sizes(*each), -1)),
                  ((tolerance){1e-8, 0}));
}

TEST(clipping_takes_huge_and_missing_gradients_and_shows_nan) {
    dp_tensor *w = leaf("[0, 0]"), *idle = leaf("[0]");
    assert_tensor(dp_clip_grad_norm(DP_TENSORS(w, idle), 1), "0");
    set_gradient(w, T("[3e30, 4e30]"));
    assert_close(dp_clip_grad_norm(DP_TENSORS(w, idle), 5), "5e30");
    assert_close(dp_grad(w), "[3, 4]");
    set_gradient(w, T("[1, nan]"));
    assert_tensor(dp_clip_grad_norm(DP_TENSORS(w), 5), "nan");
    assert_fails(dp_clip_grad_norm(DP_TENSORS(w, idle, w), 1), DP_ERROR_ARGUMENT, "listed twice");
    assert_fails(dp_clip_grad_norm(DP_TENSORS(w), -1), DP_ERROR_ARGUMENT, "max_norm is -1");
}
