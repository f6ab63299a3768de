/* Saving and loading an optimiser. */
#include "held.h"
#include "safetensors/files.h"

typedef struct model {
    dp_tensor *weight, *bias, *count; /* the last is saved, and never trained */
} model;

static dp_optimizer *new_run(model *net, int64_t width) {
    *net = (model){dp_require_grad(sample(DP_F32, DP_INTS(3, width), -1, 1)),
                   dp_require_grad(sample(DP_BF16, DP_INTS(3), -1, 1)), T("i64 0")};
    dp_optimizer *optimizer = dp_optimizer_create(DP_TENSORS(net->weight, net->count),
                                                  WORDS("weight", "count"), dp_adamw_options(0.1));
    dp_optimizer_options options = dp_sgd_options(0.1);
    options.momentum = 0.9, options.dampening = 0.5;
    assert_ok(dp_optimizer_add_group(optimizer, DP_TENSORS(net->bias), WORDS("bias"), options));
    return optimizer;
}

static void train(const model *net, dp_optimizer *optimizer, int steps) {
    for (int step = 0; step < steps; step++) {
        const dp_tensor *y = dp_add(dp_sum_dim(dp_sin(net->weight), DP_INTS(1)), net->bias);
        assert_ok(dp_backward(dp_sum(dp_mul(y, y))));
        assert_ok(dp_optimizer_step(optimizer));
        assert_ok(dp_optimizer_zero_grad(optimizer));
        assert_ok(dp_add_scalar_(net->count, dp_int(1)));
    }
}

static dp_status load(dp_optimizer *optimizer) {
    dp_safetensors *file = dp_safetensors_load(PATH, 0);
    const dp_status status = dp_optimizer_load(optimizer, file);
    dp_safetensors_destroy(file);
    return status;
}

TEST(a_resumed_run_continues_exactly) {
    model first, second;
    HELD_OPTIMIZER *whole = new_run(&first, 4);
    HELD_OPTIMIZER *resumed = new_run(&second, 4);
    train(&first, whole, 3);
    assert_ok(dp_optimizer_set_lr(whole, DP_ALL_GROUPS, 0.03));
    assert_ok(dp_optimizer_save(whole, PATH, NULL));
    assert_ok(load(resumed));
    train(&first, whole, 3);
    train(&second, resumed, 3);
    assert_same(dp_detach(second.weight), dp_detach(first.weight));
    assert_same(dp_detach(second.bias), dp_detach(first.bias));
    assert_tensor(second.count, "i64 6");
}

TEST(the_file_has_the_names_that_the_manual_gives) {
    model net;
    HELD_OPTIMIZER *optimizer = new_run(&net, 4);
    assert_ok(dp_optimizer_save(optimizer, PATH, WORDS("epoch", "2")));
    dp_safetensors *file = dp_safetensors_load(PATH, 0);
    assert_strings(dp_safetensors_names(file),
                   WORDS("bias", "count", "optimizer.bias.lr", "optimizer.bias.momentum_buffer",
                         "optimizer.bias.step", "optimizer.weight.exp_avg",
                         "optimizer.weight.exp_avg_sq", "optimizer.weight.lr",
                         "optimizer.weight.step", "weight"));
    assert_strings(dp_safetensors_metadata(file), WORDS("epoch", "2"));
    dp_safetensors_destroy(file);
}

TEST(a_file_that_does_not_fit_changes_nothing) {
    model net, wider;
    HELD_OPTIMIZER *optimizer = new_run(&net, 4);
    HELD_OPTIMIZER *other = new_run(&wider, 5);
    const dp_tensor *before = dp_clone(dp_detach(net.weight));
    assert_ok(dp_optimizer_save(other, PATH, NULL));
    assert_fails(load(optimizer), DP_ERROR_SHAPE, "dp_optimizer_load", "'weight'", "3x5", "3x4");

    const dp_tensor *weight = dp_require_grad(ones(3, 4));
    HELD_OPTIMIZER *partial =
        dp_optimizer_create(DP_TENSORS(weight), WORDS("weight"), dp_adamw_options(1));
    assert_ok(dp_optimizer_save(partial, PATH, NULL));
    assert_fails(load(optimizer), DP_ERROR_NOT_FOUND, "count");
    assert_same(dp_detach(net.weight), before);
}

TEST(groups_may_come_in_another_order_and_a_frozen_parameter_may_thaw) {
    dp_tensor *a = leaf("[1]"), *b = T("[1]");
    HELD_OPTIMIZER *saved = dp_optimizer_create(DP_TENSORS(a), WORDS("a"), dp_sgd_options(0.5));
    assert_ok(dp_optimizer_add_group(saved, DP_TENSORS(b), WORDS("b"), dp_sgd_options(2)));
    assert_ok(dp_optimizer_save(saved, PATH, NULL));
    HELD_OPTIMIZER *loaded =
        dp_optimizer_create(DP_TENSORS(dp_require_grad(b)), WORDS("b"), dp_sgd_options(9));
    assert_ok(dp_optimizer_add_group(loaded, DP_TENSORS(a), WORDS("a"), dp_sgd_options(9)));
    assert_ok(load(loaded));
    assert_ok(dp_backward(dp_add(a, b)));
    assert_ok(dp_optimizer_step(loaded));
    assert_tensor(dp_detach(dp_cat(DP_TENSORS(a, b), 0)), "[0.5, -1]");
}

TEST(another_algorithm_and_impossible_numbers_are_refused) {
    const dp_tensor *w = leaf("[1]");
    HELD_OPTIMIZER *adam = dp_optimizer_create(DP_TENSORS(w), WORDS("w"), dp_adam_options(1));
    HELD_OPTIMIZER *sgd = dp_optimizer_create(DP_TENSORS(w), WORDS("w"), dp_sgd_options(1));
    assert_ok(dp_optimizer_save(adam, PATH, NULL));
    assert_fails(load(sgd), DP_ERROR_ARGUMENT, "state of Adam for 'w'", "SGD without momentum");
    const char *const *names = WORDS("w", "optimizer.w.step", "optimizer.w.lr");
    assert_ok(dp_safetensors_save(PATH, names, DP_TENSORS(w, T("i64 -1"), T("f64 1")), NULL, 0));
    assert_fails(load(sgd), DP_ERROR_ARGUMENT, "'optimizer.w.step' is -1");
    assert_ok(dp_safetensors_save(PATH, names, DP_TENSORS(w, T("i64 1"), T("f64 nan")), NULL, 0));
    assert_fails(load(sgd), DP_ERROR_ARGUMENT, "'optimizer.w.lr' is nan");
}
