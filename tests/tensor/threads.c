/* The host's threads, the library's own, and fork. */
#include "support/tensors.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREAD_COUNT = 4, ROUNDS = 200, MANY = 300000 };

typedef struct worker {
    pthread_t thread;
    bool (*round)(dp_tensor *shared);
    dp_tensor *shared;
    int successes;
} worker;

static void *run_rounds(void *argument) {
    worker *self = argument;
    for (int i = 0; i < ROUNDS; i++) {
        DP_SCOPE;
        self->successes += self->round(self->shared);
    }
    return NULL;
}

static void run_at_once(bool (*round)(dp_tensor *shared), dp_tensor *shared) {
    worker workers[THREAD_COUNT];
    for (worker *each = workers; each < workers + THREAD_COUNT; each++) {
        *each = (worker){.round = round, .shared = shared};
        assert_int_equal(pthread_create(&each->thread, NULL, run_rounds, each), 0);
    }
    FOR_EACH(each, workers) pthread_join(each->thread, NULL);
    FOR_EACH(each, workers) assert_int_equal(each->successes, ROUNDS);
}

static bool equals(const dp_tensor *tensor, double expected) {
    double value;
    return dp_item(tensor, &value) == DP_OK && value == expected;
}

static bool sum_in_parallel(dp_tensor *shared) {
    return equals(dp_sum(dp_add(dp_alias(shared), shared)), 2 * MANY);
}

TEST(threads_may_read_one_tensor_and_share_the_pool) {
    run_at_once(sum_in_parallel, ones(MANY));
}

static bool multiply_matrices(dp_tensor *shared) {
    return equals(dp_mean(dp_mm(shared, shared)), 64);
}

TEST(threads_may_multiply_matrices_at_once) {
    run_at_once(multiply_matrices, ones(64, 64));
}

static bool run_own_graph(dp_tensor *shared) {
    return dp_backward(dp_sum(dp_mul(shared, shared))) == DP_OK;
}

TEST(threads_may_run_backward_into_one_leaf) {
    dp_tensor *x = leaf("[1, 2]");
    run_at_once(run_own_graph, x);
    assert_tensor(dp_grad(x), "[1600, 3200]");
}

static const dp_tensor *pass_on(const dp_tensor *grad, DP_UNUSED void *context) {
    return grad;
}

static bool differentiate_twice_with_a_hook(dp_tensor *view) {
    int mine;
    const dp_tensor *slope = dp_gradient_of(dp_mul(view, view), view, DP_CREATE_GRAPH);
    return dp_add_hook(view, pass_on, NULL, &mine) == DP_OK &&
           equals(dp_gradient_of(slope, view, 0), 2) &&
           dp_remove_hook(view, pass_on, &mine) == DP_OK;
}

TEST(threads_may_hook_and_differentiate_one_view_with_a_stale_grad_fn) {
    dp_tensor *base = T("[0, 0]"), *view = dp_select(base, 0, 1);
    assert_ok(dp_add_(base, leaf("[1, 2]")));
    run_at_once(differentiate_twice_with_a_hook, view);
}

static bool run_shared_graph(dp_tensor *shared) {
    return dp_backward_ex(shared, DP_NONE, DP_RETAIN_GRAPH) == DP_OK;
}

TEST(threads_may_run_backward_through_one_retained_graph) {
    dp_tensor *x = leaf("[1, 2]");
    run_at_once(run_shared_graph, dp_sum(dp_mul(x, x)));
    assert_tensor(dp_grad(x), "[1600, 3200]");
}

typedef struct race {
    pthread_barrier_t start;
    dp_tensor *root;
    int successes, refusals;
} race;

static void *spend_graph(void *argument) {
    race *shared = argument;
    pthread_barrier_wait(&shared->start);
    if (dp_backward(shared->root) == DP_OK)
        __atomic_fetch_add(&shared->successes, 1, __ATOMIC_RELAXED);
    else if (strstr(dp_error_message(), "DP_RETAIN_GRAPH"))
        __atomic_fetch_add(&shared->refusals, 1, __ATOMIC_RELAXED);
    return NULL;
}

TEST(of_threads_that_race_to_free_saved_tensors_each_runs_in_full_or_is_refused) {
    for (int round = 0; round < ROUNDS; round++) {
        DP_SCOPE;
        dp_tensor *x = leaf("1"), *one = T("1");
        race shared = {.root = x};
        for (int i = 0; i < 100; i++) shared.root = dp_add(dp_mul(shared.root, one), x);
        pthread_t threads[THREAD_COUNT];
        pthread_barrier_init(&shared.start, NULL, THREAD_COUNT);
        for (int i = 0; i < THREAD_COUNT; i++)
            assert_int_equal(pthread_create(&threads[i], NULL, spend_graph, &shared), 0);
        FOR_EACH(thread, threads) pthread_join(*thread, NULL);
        pthread_barrier_destroy(&shared.start);
        assert_int_equal(shared.successes + shared.refusals, THREAD_COUNT);
        assert_values(dp_grad(x), (double[]){101.0 * shared.successes}, EXACTLY);
    }
}

static dp_status negate_otherwise(DP_UNUSED const dp_op *op, DP_UNUSED dp_context context,
                                  const dp_value *arguments, dp_value *results) {
    results[0] = dp_tensor_value(dp_mul_scalar(arguments[0].tensor, dp_int(-1)));
    return dp_status_of(results[0].tensor);
}

static bool call_while_registering(dp_tensor *shared) {
    dp_registration *added =
        dp_register_boxed(dp_find("aten::neg"), (dp_key)device.type, NULL, negate_otherwise, NULL);
    const bool is_right = added && equals(dp_neg(shared), -3);
    dp_unregister(added);
    return is_right && equals(dp_neg(shared), -3);
}

TEST(kernels_may_come_and_go_while_other_threads_call) {
    run_at_once(call_while_registering, T("3"));
}

static void *replace_and_leave_a_scope_open(void *slot) {
    dp_tensor **tensor = slot;
    dp_scope_begin();
    dp_tensor *result = dp_keep(dp_neg(dp_add(*tensor, *tensor)));
    dp_release(*tensor);
    *tensor = result;
    return NULL;
}

TEST(a_kept_tensor_may_change_threads_and_a_thread_leaves_nothing_behind) {
    dp_tensor *x = dp_keep(T("[1, 2]"));
    run_on_thread(replace_and_leave_a_scope_open, &x, 0);
    assert_tensor(x, "[-2, -4]");
    dp_release(x);
}

TEST(results_do_not_depend_on_the_number_of_threads) {
    dp_tensor *x = sample(DP_F64, DP_INTS(500, 700), -1, 1);
    assert_ok(dp_set_num_threads(1));
    dp_tensor *total = dp_sum(x), *columns = dp_sum_dim(x, DP_INTS(0)),
              *rows = dp_log_softmax(x, 1);
    for (int count = 2; count < 9; count += 3) {
        assert_ok(dp_set_num_threads(count));
        assert_int_equal(dp_num_threads(), count);
        assert_same(dp_sum(x), total);
        assert_same(dp_sum_dim(x, DP_INTS(0)), columns);
        assert_same(dp_log_softmax(x, 1), rows);
    }
    assert_fails(dp_set_num_threads(0), DP_ERROR_ARGUMENT, "count is 0");
}

static void count_visits(int64_t begin, int64_t end, void *visits) {
    for (int64_t i = begin; i < end; i++)
        __atomic_fetch_add((int *)visits + i, 1, __ATOMIC_RELAXED);
}

TEST(parallel_for_visits_each_index_once) {
    static const int64_t counts[] = {0, 1, 2, 11, 12, 13, 999}, grains[] = {0, 1, 5, 2000};
    FOR_EACH(count, counts) FOR_EACH(grain, grains) {
        int visits[1000] = {0};
        dp_parallel_for(*count, *grain, count_visits, visits);
        for (int i = 0; i < DP_COUNT(visits); i++) assert_int_equal(visits[i], i < *count);
    }
}

TEST(a_child_forked_after_parallel_work_can_do_more) {
#ifdef __SANITIZE_THREAD__
    skip_because("ThreadSanitizer cannot follow threads that start after a fork");
#endif
    if (getenv("DISPATCH_TEST_EMULATOR"))
        skip_because("qemu-user 7.2 aborts when a thread starts after a fork");
    dp_tensor *x = dp_ones(DP_INTS(MANY)), *matrix = dp_ones(DP_INTS(256, 256));
    assert_true(sum_in_parallel(x) && equals(dp_mean(dp_mm(matrix, matrix)), 256));
    const pid_t child = fork();
    if (child == 0) {
        alarm(60); /* so that a hang ends as a failure */
        _exit(!(sum_in_parallel(x) && equals(dp_mean(dp_mm(matrix, matrix)), 256)));
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_true(sum_in_parallel(x));
}
