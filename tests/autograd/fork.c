/* A child that is forked while another thread is in backward. Children have only the CPU. */
#include "support/tensors.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t has_paused, may_resume;
static __thread bool is_to_pause;

static void pause_here(void) {
    if (!is_to_pause) return;
    is_to_pause = false;
    sem_post(&has_paused);
    sem_wait(&may_resume);
}

static dp_status pausing_kernel(const dp_op *op, dp_context context, const dp_value *arguments,
                                dp_value *results) {
    pause_here();
    return dp_redispatch(op, dp_keys_below(context), arguments, results);
}

static const dp_tensor *pausing_hook(const dp_tensor *grad, DP_UNUSED void *context) {
    pause_here();
    return grad;
}

static dp_key mode;
static dp_tensor *w, *root;

static void *run_backward(void *status) {
    DP_INCLUDE_KEYS(DP_KEY_BIT(mode));
    is_to_pause = true;
    *(dp_status *)status = dp_backward_ex(root, DP_NONE, DP_RETAIN_GRAPH);
    return NULL;
}

static bool gradient_is(double expected) {
    double value;
    return dp_item(dp_grad(w), &value) == DP_OK && value == expected;
}

/* A root that has saved tensors, and adds 6 to the leaf's gradient. */
static void make_graph(void) {
    assert_ok(dp_claim_mode("Pausing", &mode));
    w = dp_require_grad(on_cpu("3"));
    root = dp_mul(w, w);
}

/* Forks where another thread's backward pauses. `child` says whether all was well. */
static void fork_during_backward(bool (*child)(void)) {
    sem_init(&has_paused, 0, 0);
    sem_init(&may_resume, 0, 0);
    pthread_t thread;
    dp_status status = DP_ERROR_AUTOGRAD;
    assert_int_equal(pthread_create(&thread, NULL, run_backward, &status), 0);
    sem_wait(&has_paused);
    const pid_t process = fork();
    if (process == 0) {
        alarm(20); /* so that a hang ends as a failure */
        _exit(!child());
    }
    sem_post(&may_resume);
    pthread_join(thread, NULL);
    int outcome = -1;
    assert_int_equal(waitpid(process, &outcome, 0), process);
    assert_int_equal(outcome, 0);
    assert_ok(status);
}

static bool runs_backward(void) {
    return dp_backward(root) == DP_OK && gradient_is(6);
}

static bool runs_backward_from_the_leaf(void) {
    return dp_backward(w) == DP_OK && gradient_is(1);
}

TEST(a_child_runs_backward_into_a_leaf_that_was_getting_its_first_gradient) {
    make_graph();
    root = w; /* so that the gradient is the caller's, and is cloned */
    WITH(dp_register_boxed(dp_find("aten::clone"), mode, "pausing", pausing_kernel, NULL));
    fork_during_backward(runs_backward_from_the_leaf);
    assert_true(gradient_is(1));
}

static bool is_told_of_half_a_sum(void) {
    return dp_backward(w) == DP_OK && !dp_grad(w) && strstr(dp_error_message(), "was forked") &&
           dp_zero_grad(w) == DP_OK && runs_backward_from_the_leaf();
}

TEST(a_child_runs_backward_into_a_leaf_that_was_being_added_to_and_never_sees_half_a_sum) {
    make_graph();
    root = w;
    assert_ok(dp_backward(root));
    WITH(dp_register_boxed(dp_find("aten::add_.Tensor"), mode, "pausing", pausing_kernel, NULL));
    fork_during_backward(is_told_of_half_a_sum);
    assert_true(gradient_is(2));
}

TEST(a_child_runs_through_a_hook_and_saved_tensors_that_were_in_use) {
    make_graph();
    assert_ok(dp_add_hook(root, pausing_hook, NULL, NULL));
    fork_during_backward(runs_backward);
    assert_true(gradient_is(6));
}
