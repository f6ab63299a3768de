/* Capture and replay. operators.c takes each kind of kernel through them. */
#include "cuda/support/gpu.h"

enum { COUNT = 1 << 16, TOKENS = 32, WIDTH = 64, WORDS = 96, STEPS = 5 };

typedef struct model {
    dp_tensor *table, *gain, *weight, *bias;
} model;

static model new_model(void) {
    restart_samples();
    model made;
    made.table = dp_require_grad(sample(DP_F32, DP_INTS(WORDS, WIDTH), -1, 1));
    made.gain = dp_require_grad(sample(DP_F32, DP_INTS(WIDTH), 0.5, 1));
    made.weight = dp_require_grad(sample(DP_F32, DP_INTS(WORDS, WIDTH), -0.2, 0.2));
    made.bias = dp_require_grad(sample(DP_F32, DP_INTS(WORDS), -0.2, 0.2));
    return made;
}

static dp_tensor *tokens_of(int step) {
    return dp_arange_start_step_ex(dp_int(step), dp_int(step + TOKENS), dp_int(1), as(DP_I64));
}

static dp_tensor *train_once(const model *net, const dp_tensor *tokens) {
    DP_SCOPE;
    dp_tensor *x = dp_unsqueeze(dp_embedding(net->table, tokens), 0);
    x = dp_layer_norm(x, DP_INTS(WIDTH), net->gain, DP_NONE);
    x = dp_add(x, dp_scaled_dot_product_attention_ex(x, x, x, DP_NONE, 0, true, DP_ABSENT, false));
    x = dp_linear(dp_dropout(dp_gelu(dp_squeeze_dim(x, 0)), 0.2, true), net->weight, net->bias);
    dp_tensor *loss = dp_cross_entropy_loss(x, tokens);
    assert_ok(dp_backward(loss));
    DP_NO_GRAD;
    dp_tensor *const parameters[] = {net->table, net->gain, net->weight, net->bias};
    FOR_EACH(each, parameters) {
        assert_ok(dp_sub_ex_(*each, dp_grad(*each), dp_float(0.1)));
        assert_ok(dp_zero_grad(*each));
    }
    return dp_escape(dp_detach(loss));
}

static int64_t statistic_of(dp_statistic statistic) {
    return dp_memory_statistic(device, statistic);
}

TEST(replays_of_a_training_step_train_as_eager_steps_do) {
    const model eager = new_model(), replayed = new_model();
    dp_tensor *tokens = tokens_of(0), *losses[STEPS];
    dp_graph *graph = begin_graph();
    const dp_tensor *loss = train_once(&replayed, tokens);
    assert_ok(dp_graph_end(graph));
    assert_same(replayed.weight, eager.weight); /* nothing has run */

    dp_manual_seed(5);
    for (int step = 0; step < STEPS; step++) losses[step] = train_once(&eager, tokens_of(step));
    assert_true(*values_of(losses[STEPS - 1]) < *values_of(losses[0]));
    dp_manual_seed(5);
    for (int step = 0; step < STEPS; step++) {
        assert_ok(dp_copy_(tokens, tokens_of(step)));
        const int64_t allocations = statistic_of(DP_ALLOCATIONS);
        assert_ok(dp_graph_replay(graph));
        assert_int_equal(statistic_of(DP_ALLOCATIONS), allocations);
        assert_same(loss, losses[step]);
    }
    assert_same(replayed.table, eager.table);
    assert_same(replayed.gain, eager.gain);
    assert_same(replayed.weight, eager.weight);
    assert_same(replayed.bias, eager.bias);
}

TEST(replays_add_to_a_gradient_that_was_there_before) {
    dp_tensor *x = leaf("[1, 2]");
    assert_ok(dp_backward(dp_sum(x)));
    dp_graph *graph = begin_graph();
    assert_ok(dp_backward(dp_sum(dp_mul(x, x))));
    assert_ok(dp_graph_end(graph));
    for (int i = 0; i < 3; i++) assert_ok(dp_graph_replay(graph));
    assert_tensor(dp_grad(x), "[7, 13]");
}

static dp_tensor *random_samples(dp_generator *own) {
    const dp_ints size = DP_INTS(1001);
    dp_tensor *parts[4];
    parts[0] = dp_rand_ex(size, as(DP_F32));
    parts[1] = dp_randn_generator_ex(size, own, as(DP_F32));
    parts[2] = dp_dropout(parts[1], 0.5, true);
    parts[3] = dp_randperm_generator_ex(1001, own, as(DP_F32));
    return dp_stack(DP_TENSORS(parts[0], parts[1], parts[2], parts[3]), 0);
}

static uint64_t offset_of(const dp_generator *generator) {
    dp_random_state state = {0};
    assert_ok(dp_generator_get_state(generator, &state));
    return state.offset;
}

TEST(replays_sample_what_eager_calls_would_and_may_alternate_with_them) {
    dp_generator *own = dp_generator_create(7), *usual = dp_default_generator(device);
    dp_tensor *expected[STEPS], *found[STEPS];
    dp_manual_seed(3);
    for (int step = 0; step < STEPS; step++) expected[step] = random_samples(own);
    const uint64_t own_end = offset_of(own), usual_end = offset_of(usual);

    dp_manual_seed(3);
    assert_ok(dp_generator_seed(own, 7));
    dp_graph *graph = begin_graph();
    const dp_tensor *samples = random_samples(own);
    assert_ok(dp_graph_end(graph));
    delay(dp_current_stream(device)); /* so that all are enqueued before the first has run */
    for (int step = 0; step < STEPS; step++) {
        if (step != 2) assert_ok(dp_graph_replay(graph));
        found[step] = step == 2 ? random_samples(own) : dp_clone(samples);
    }
    for (int step = 0; step < STEPS; step++) assert_same(found[step], expected[step]);
    assert_int_equal(offset_of(own), own_end);
    assert_int_equal(offset_of(usual), usual_end);
    dp_generator_destroy(own);
    assert_ok(dp_graph_replay(graph));
}

TEST(a_replay_follows_the_current_stream_without_waiting) {
    dp_tensor *x = T("[0, 0]"), *fresh = T("[3, 4]");
    dp_graph *graph = begin_graph();
    const dp_tensor *y = dp_floor(dp_add(x, dp_mul_scalar(dp_uniform(x, 0, 1), dp_float(0.5))));
    assert_ok(dp_graph_end(graph));
    const dp_stream *stream = enter_new_stream();
    assert_ok(dp_graph_replay(graph));
    close_gate(stream);
    overwrite(x, fresh);
    assert_ok(dp_graph_replay(graph));
    assert_true(stays_busy(stream));
    open_gate();
    assert_tensor(y, "[3, 4]");
}

static dp_tensor *double_and_add_noise(dp_tensor *x) {
    return dp_add_(dp_add_(x, x), dp_uniform(x, 0, 1));
}

/* CUDA orders the launches of a graph by itself, but not the generators' states that they read. */
RACE(replays_on_two_streams_keep_their_order) {
    dp_tensor *x = ones(8), *expected = ones(8);
    dp_manual_seed(round);
    assert_ok(double_and_add_noise(double_and_add_noise(expected)));
    dp_graph *graph = begin_graph();
    assert_ok(double_and_add_noise(x));
    assert_ok(dp_graph_end(graph));
    dp_manual_seed(round);
    delay(enter_new_stream());
    assert_ok(dp_graph_replay(graph));
    enter_new_stream();
    assert_ok(dp_graph_replay(graph));
    assert_same(x, expected);
}

RACE(a_capture_follows_earlier_work_on_any_stream) {
    dp_tensor *x = filled(DP_F32, DP_INTS(COUNT), 0);
    assert_ok(dp_synchronize(device));
    delay(enter_new_stream());
    assert_ok(dp_fill_(x, dp_int(round)));
    enter_new_stream();
    dp_graph *graph = begin_graph();
    const dp_tensor *y = dp_neg(x);
    assert_ok(dp_graph_end(graph));
    assert_ok(dp_graph_replay(graph));
    assert_all(y, -round);
}

RACE(side_streams_and_their_backward_are_captured) {
    dp_stream *side = new_stream(0), *stray = new_stream(DP_HIGH_PRIORITY);
    dp_tensor *x = dp_require_grad(ones(COUNT)), *y, *unjoined;
    dp_graph *graph = begin_graph();
    dp_stream *origin = dp_current_stream(device);
    dp_tensor *twice = dp_add(x, x);
    assert_ok(dp_stream_wait_stream(side, origin));
    {
        DP_ON_STREAM(side);
        delay(side);
        y = dp_mul(twice, twice);
    }
    assert_ok(dp_stream_wait_stream(origin, side));
    dp_tensor *z = dp_add(y, twice);
    assert_ok(dp_backward(dp_sum(z)));
    assert_ok(dp_stream_wait_stream(stray, origin));
    {
        DP_ON_STREAM(stray);
        delay(stray);
        unjoined = dp_neg(z);
    }
    assert_ok(dp_graph_end(graph));

    for (int value = round; value < round + 2; value++) {
        assert_ok(dp_fill_(dp_detach(x), dp_int(value)));
        assert_ok(dp_graph_replay(graph));
        assert_all(unjoined, -(4 * value * value + 2 * value));
        assert_all(dp_grad(x), 8 * value + 2);
    }
    DP_ON_STREAM(side);
    assert_tensor(dp_neg(T("1")), "-1");
}

TEST(pinned_copies_are_captured) {
    dp_tensor *source = pinned(COUNT, 0), *target = pinned(COUNT, 0), *x = ones(COUNT);
    dp_graph *graph = begin_graph();
    assert_ok(dp_copy_ex_(target, dp_neg(dp_copy_ex_(x, source, true)), true));
    assert_ok(dp_graph_end(graph));
    for (int value = 1; value <= 2; value++) {
        assert_ok(dp_fill_(source, dp_int(value)));
        assert_ok(dp_graph_replay(graph));
        assert_ok(dp_synchronize(device));
        assert_all(target, -value);
    }
}

TEST(each_replay_reports_its_own_bad_index) {
    dp_tensor *table = T("[[1, 2], [3, 4]]"), *indices = T("i64 [5]");
    dp_graph *graph = begin_graph();
    const dp_tensor *found = dp_embedding(table, indices);
    assert_ok(dp_graph_end(graph));
    assert_ok(dp_synchronize(device));
    for (int i = 0; i < 2; i++) {
        assert_ok(dp_graph_replay(graph));
        assert_fails(dp_synchronize(device), DP_ERROR_INDEX, "aten::embedding", "holds 5");
    }
    assert_ok(dp_fill_(indices, dp_int(1)));
    assert_ok(dp_graph_replay(graph));
    assert_tensor(found, "[[3, 4]]");
}

TEST(what_cannot_be_captured_is_named_and_the_capture_goes_on) {
    dp_tensor *x = T("[1, 0]"), *host = on_cpu("[5, 6]");
    dp_stream *before = enter_new_stream(), *outsider = new_stream(0);
    dp_event *event = new_event(0);
    dp_graph *graph = begin_graph();
    dp_stream *origin = dp_current_stream(device);
    dp_tensor *y = dp_add(x, x);
    double value;
    bool done;
    const dp_status refused = DP_ERROR_UNSUPPORTED;
    assert_fails(dp_item(dp_sum(x), &value), refused, "aten::_local_scalar_dense", "captured");
    assert_fails(dp_nonzero(x), refused, "aten::nonzero", "captured");
    assert_fails(dp_copy_(x, host), refused, "aten::copy_", "captured");
    assert_fails(dp_copy_ex_(host, x, true), refused, "aten::copy_", "captured");
    assert_fails(dp_synchronize(device), refused, "dp_synchronize");
    assert_fails(dp_stream_synchronize(origin), refused, "dp_stream_synchronize");
    assert_fails(dp_stream_query(origin, &done), refused, "dp_stream_query");
    assert_ok(dp_event_record(event, origin));
    assert_fails(dp_event_query(event, &done), refused, "dp_event_query");
    assert_fails(dp_event_synchronize(event), refused, "dp_event_synchronize");
    assert_fails(dp_stream_wait_event(dp_default_stream(device), event), refused, "default");
    assert_fails(dp_graph_begin(device), refused, "dp_graph_begin");
    assert_fails(dp_empty_ex(DP_INTS((int64_t)1 << 46), as(DP_U8), DP_ANY_FORMAT), DP_ERROR_MEMORY,
                 "cuda:0");
    {
        DP_ON_STREAM(outsider);
        assert_fails(dp_neg(x), refused, "aten::neg", "joined");
    }
    assert_ok(dp_empty_cache(device));
    assert_ok(dp_empty_cache(dp_cpu()));
    y = dp_neg(y);
    assert_ok(dp_graph_end(graph));
    assert_ptr_equal(dp_current_stream(device), before);
    assert_ok(dp_graph_replay(graph));
    assert_tensor(y, "[-2, 0]");
}

TEST(a_capture_that_the_host_invalidates_fails_and_leaves_its_streams_usable) {
    dp_tensor *x = T("f64 [[1, 2], [3, 4]]"); /* which goes to cuBLAS */
    dp_stream *side = new_stream(0);
    dp_graph *invalidated = begin_graph();
    assert_ok(dp_mm(x, x));
    assert_ok(dp_stream_wait_stream(side, dp_current_stream(device)));
    assert_int_not_equal(cudaStreamSynchronize(dp_cuda_stream(device)), cudaSuccess);
    (void)cudaGetLastError();
    assert_fails(dp_neg(x), DP_ERROR_BACKEND, "aten::neg", "Capture");
    assert_fails(dp_graph_end(invalidated), DP_ERROR_BACKEND, "dp_graph_end", "Capture");
    assert_false(dp_is_capturing());
    assert_fails(dp_graph_replay(invalidated), DP_ERROR_ARGUMENT, "failed");
    assert_ok(dp_synchronize(device));

    DP_ON_STREAM(side);
    assert_tensor(dp_mm(x, x), "f64 [[7, 10], [15, 22]]");
    dp_graph *next = begin_graph();
    const dp_tensor *y = dp_mm(x, x);
    assert_ok(dp_graph_end(next));
    assert_ok(dp_graph_replay(next));
    assert_tensor(y, "f64 [[7, 10], [15, 22]]");
}

TEST(an_empty_graph_replays) {
    dp_graph *graph = begin_graph();
    assert_true(dp_is_capturing());
    assert_ok(dp_graph_end(graph));
    assert_ok(dp_graph_replay(graph));
}

RACE(a_graph_keeps_its_memory_to_itself_until_its_replays_have_run) {
    assert_ok(dp_empty_cache(device));
    const int64_t reserved = statistic_of(DP_BYTES_RESERVED);
    {
        DP_SCOPE;
        dp_tensor *x = filled(DP_F32, DP_INTS(COUNT), round), *y, *others[4];
        dp_graph *graph = begin_graph();
        {
            DP_SCOPE;
            delay(dp_current_stream(device));
            y = dp_escape(dp_neg(dp_add(x, x)));
        }
        assert_ok(dp_graph_end(graph));
        dp_release(x);
        assert_ok(dp_empty_cache(device));
        for (int i = 0; i < 2; i++) others[i] = filled(DP_F32, DP_INTS(COUNT), 9);
        assert_ok(dp_synchronize(device));
        {
            DP_ON_STREAM(new_stream(0));
            assert_ok(dp_graph_replay(graph));
        }
        destroy_graph(graph);
        for (int i = 2; i < 4; i++) others[i] = filled(DP_F32, DP_INTS(COUNT), 9);
        assert_all(y, -2 * round);
        FOR_EACH(other, others) assert_all(*other, 9);
    }
    assert_ok(dp_empty_cache(device));
    assert_int_equal(statistic_of(DP_BYTES_RESERVED), reserved);
}

static void clip_and_step(const dp_tensor *w, dp_optimizer *optimizer) {
    DP_SCOPE;
    const dp_tensor *x = dp_to(w, as(DP_BF16));
    x = dp_scaled_dot_product_attention_ex(x, x, x, DP_NONE, 0.1, true, DP_ABSENT, false);
    assert_ok(dp_backward(dp_cross_entropy_loss(x, tokens_of(0))));
    assert_ok(dp_clip_grad_norm(DP_TENSORS(w), 0.01));
    assert_ok(dp_optimizer_step(optimizer));
    assert_ok(dp_optimizer_zero_grad(optimizer));
}

TEST(replays_of_an_optimizer_count_their_steps_and_follow_the_learning_rate) {
    dp_tensor *eager = sample(DP_F32, DP_INTS(TOKENS, WIDTH), -1, 1), *replayed = dp_clone(eager);
    dp_optimizer *optimizers[] = {
        dp_optimizer_create(DP_TENSORS(dp_require_grad(eager)), NULL, dp_adamw_options(1)),
        dp_optimizer_create(DP_TENSORS(dp_require_grad(replayed)), NULL, dp_adamw_options(1))};
    dp_graph *graph = begin_graph();
    clip_and_step(replayed, optimizers[1]);
    assert_fails(dp_optimizer_add_group(optimizers[1], DP_TENSORS(eager), NULL, dp_sgd_options(1)),
                 DP_ERROR_UNSUPPORTED, "before a capture");
    assert_ok(dp_graph_end(graph));
    for (int step = 0; step < STEPS; step++) {
        FOR_EACH(each, optimizers) assert_ok(dp_optimizer_set_lr(*each, 0, 0.1 / (step + 1)));
        dp_manual_seed(step);
        clip_and_step(eager, optimizers[0]);
        dp_manual_seed(step);
        assert_ok(dp_graph_replay(graph));
        assert_same(replayed, eager);
    }
    FOR_EACH(each, optimizers) dp_optimizer_destroy(*each);
}
