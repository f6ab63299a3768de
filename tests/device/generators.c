/* Seeds, states, and generators of the host's own. */
#include "support/tensors.h"

#include <pthread.h>

static dp_tensor *draw(dp_generator *generator, int64_t count) {
    return dp_rand_generator_ex(DP_INTS(count), generator, as(DP_F64));
}

static dp_random_state state_of(const dp_generator *generator) {
    dp_random_state state;
    assert_ok(dp_generator_get_state(generator, &state));
    return state;
}

static bool differ(const dp_tensor *a, const dp_tensor *b) {
    return values_of(a)[0] != values_of(b)[0];
}

TEST(a_seed_restarts_the_stream_and_calls_go_on_along_it) {
    dp_manual_seed(5);
    dp_tensor *whole = draw(DP_DEFAULT_GENERATOR, 8);
    assert_true(differ(draw(DP_DEFAULT_GENERATOR, 8), whole));
    dp_manual_seed(5);
    assert_same(draw(DP_DEFAULT_GENERATOR, 3), dp_narrow(whole, 0, 0, 3));
    assert_same(draw(DP_DEFAULT_GENERATOR, 4), dp_narrow(whole, 0, 4, 4));
    dp_manual_seed(5 + ((uint64_t)1 << 32));
    assert_true(differ(draw(DP_DEFAULT_GENERATOR, 8), whole));
}

TEST(each_device_has_a_default_of_its_own) {
    dp_manual_seed(5);
    assert_ok(draw(DP_DEFAULT_GENERATOR, 8));
    assert_int_equal(state_of(dp_default_generator(device)).offset, 4);
    const dp_device other = device.type == DP_CPU ? dp_meta() : dp_cpu();
    assert_int_equal(state_of(dp_default_generator(other)).offset, 0);
    assert_int_equal(state_of(dp_default_generator(other)).seed, 5);
}

TEST(the_hosts_generator_is_apart_from_the_default) {
    dp_manual_seed(9);
    dp_generator *own = dp_generator_create(9);
    assert_same(draw(own, 5), draw(DP_DEFAULT_GENERATOR, 5));
    assert_same(dp_randn_generator_ex(DP_INTS(5), own, as(DP_F32)),
                dp_randn_ex(DP_INTS(5), as(DP_F32)));
    assert_same(dp_randint_generator_ex(0, 999, DP_INTS(5), own, as(DP_I32)),
                dp_randint_ex(0, 999, DP_INTS(5), as(DP_I32)));
    assert_same(dp_randperm_generator_ex(20, own, as(DP_I64)), dp_randperm_ex(20, as(DP_I64)));
    assert_same(dp_normal_ex_(ones(3), 0, 1, own), dp_normal_(ones(3), 0, 1));
    dp_manual_seed(1);
    assert_int_equal(state_of(own).seed, 9);
    assert_ok(dp_generator_seed(own, 1));
    assert_same(draw(own, 5), draw(DP_DEFAULT_GENERATOR, 5));
    dp_generator_destroy(own);
}

TEST(a_state_resumes_in_another_generator) {
    dp_generator *first = dp_generator_create(1), *second = dp_generator_create(2);
    assert_ok(draw(first, 7));
    assert_ok(dp_generator_set_state(second, state_of(first)));
    assert_same(draw(first, 5), draw(second, 5));
    dp_generator_destroy(first);
    dp_generator_destroy(second);
}

TEST(what_is_no_generator_is_refused) {
    dp_random_state state;
    assert_fails(dp_generator_seed(NULL, 1), DP_ERROR_ARGUMENT, "dp_generator_seed", "generator");
    assert_fails(dp_generator_get_state(DP_DEFAULT_GENERATOR, &state), DP_ERROR_ARGUMENT,
                 "dp_default_generator");
    assert_fails(dp_generator_get_state(dp_default_generator(device), NULL), DP_ERROR_ARGUMENT,
                 "state");
    assert_fails(draw(NULL, 1), DP_ERROR_ARGUMENT, "generator");
    assert_fails(draw(dp_default_generator(dp_cuda(99)), 1), DP_ERROR_DEVICE,
                 "dp_default_generator");
    dp_generator_destroy(NULL);
    dp_generator_destroy(DP_DEFAULT_GENERATOR);
    dp_generator_destroy(dp_default_generator(device));
    assert_ok(draw(dp_default_generator(device), 1));
}

enum { THREADS = 4, ROUNDS = 250, DRAWS = THREADS * ROUNDS };

typedef struct drawer {
    dp_generator *generator;
    int64_t total;
} drawer;

static void *add_up_draws(void *argument) {
    drawer *self = argument;
    for (int round = 0; round < ROUNDS; round++) {
        DP_SCOPE;
        double number = 0;
        const dp_tensor *drawn =
            dp_randint_generator_ex(0, INT32_MAX, DP_INTS(), self->generator, as(DP_I64));
        if (dp_item(drawn, &number) == DP_OK) self->total += (int64_t)number;
    }
    return NULL;
}

TEST(threads_divide_a_stream_with_no_gap_or_repeat) {
    dp_generator *shared = dp_generator_create(3);
    drawer drawers[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        drawers[i] = (drawer){shared, 0};
        assert_int_equal(pthread_create(&threads[i], NULL, add_up_draws, &drawers[i]), 0);
    }
    int64_t total = 0;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        total += drawers[i].total;
    }
    assert_int_equal(state_of(shared).offset, DRAWS);
    assert_ok(dp_generator_seed(shared, 3));
    const dp_tensor *all =
        dp_randint_generator_ex(0, INT32_MAX, DP_INTS(DRAWS), shared, as(DP_I64));
    assert_int_equal(values_of(dp_sum(all))[0], total);
    dp_generator_destroy(shared);
}
