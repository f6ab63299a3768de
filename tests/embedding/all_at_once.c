/* Calls, backward, registration and the tools, each on a thread of its own, for ThreadSanitizer. */
#include "support/tools.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { LEAST_ROUNDS = 150 };

static dp_tensor *weights;
static const char *trace_file;
static atomic_int unfinished;

static bool equals(const dp_tensor *tensor, double expected) {
    double value;
    return dp_item(tensor, &value) == DP_OK && value == expected;
}

static bool call(DP_UNUSED int round) {
    DP_NO_GRAD;
    return equals(dp_sum(dp_neg(dp_t(weights))), -10);
}

static bool differentiate(DP_UNUSED int round) {
    return dp_backward(dp_sum(dp_neg(dp_mul_scalar(weights, dp_int(-1))))) == DP_OK;
}

static bool extend(int round) {
    char schema[64];
    snprintf(schema, sizeof schema, "busy::f%d(Tensor x) -> Tensor", round);
    dp_registration *kernel =
        dp_register_boxed(dp_find("aten::neg"), DP_KEY_CPU, "passing", dp_call_beneath, NULL);
    const bool is_right = kernel && (round >= LEAST_ROUNDS || dp_define(schema)) && call(round);
    dp_unregister(kernel);
    return is_right;
}

static bool watch(int round) {
    if (dp_set_trace_file(trace_file) != DP_OK || dp_set_trace(round % 3) != DP_OK ||
        dp_set_checks(round % 2 ? DP_CHECK_NAN : 0) != DP_OK || dp_profile_start(0) != DP_OK)
        return false;
    const bool is_right = call(round);
    dp_profile *profile = dp_profile_stop();
    dp_profile_destroy(profile);
    return is_right && profile;
}

typedef struct worker {
    bool (*task)(int round);
    pthread_t thread;
    int rounds, failures;
} worker;

/* Each goes on until the slowest has had its rounds. */
static void *work(void *context) {
    worker *self = context;
    while (unfinished > 0) {
        DP_SCOPE;
        self->failures += !self->task(self->rounds);
        if (++self->rounds == LEAST_ROUNDS) unfinished--;
        if (self->rounds > LEAST_ROUNDS) nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    }
    return NULL;
}

TEST(they_all_get_right_results) {
    worker workers[] = {{.task = call},
                        {.task = differentiate},
                        {.task = differentiate},
                        {.task = extend},
                        {.task = watch}};
    use_tools();
    trace_file = scratch_file();
    weights = leaf("[[1, 2], [3, 4]]");
    unfinished = DP_COUNT(workers);
    for (int i = 0; i < DP_COUNT(workers); i++)
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    FOR_EACH(each, workers) pthread_join(each->thread, NULL);
    FOR_EACH(each, workers) assert_int_equal(each->failures, 0);
    assert_same(dp_grad(weights),
                filled(DP_F32, DP_INTS(2, 2), workers[1].rounds + workers[2].rounds));
}
