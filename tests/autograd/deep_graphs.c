/* Graphs far deeper than the stack that walks and frees them. */
#include "support/tensors.h"

enum { STACK_BYTES = 128 * 1024 };

typedef struct chain {
    dp_tensor *(*extend)(dp_tensor *end, const dp_tensor *x);
    int length;
    bool runs_backward;
    dp_tensor *x;
    dp_status status;
} chain;

static dp_tensor *add_one(dp_tensor *end, DP_UNUSED const dp_tensor *x) {
    return dp_add_scalar(end, dp_int(1));
}

static dp_tensor *multiply(dp_tensor *end, const dp_tensor *x) {
    return dp_mul(end, x);
}

static dp_tensor *take_view(dp_tensor *end, DP_UNUSED const dp_tensor *x) {
    return dp_alias(end);
}

static dp_tensor *add_through_view(dp_tensor *end, const dp_tensor *x) {
    return dp_add_(dp_narrow(end, 0, 0, 1), x) ? end : NULL;
}

static void *build_and_free(void *argument) {
    chain *job = argument;
    dp_tensor *end = dp_clone(job->x);
    for (int i = 0; i < job->length; i++) {
        DP_SCOPE;
        dp_tensor *next = dp_keep(dp_ref(job->extend(end, job->x)));
        dp_release(end);
        end = next;
    }
    job->status = job->runs_backward ? dp_backward(end) : dp_error_code();
    dp_release(end);
    return NULL;
}

TEST(a_long_chain_is_walked_and_freed_without_recursion) {
    const struct {
        dp_tensor *(*extend)(dp_tensor *, const dp_tensor *);
        int length;
        const char *gradient;
    } cases[] = {{add_one, 500000, "[1]"},
                 {multiply, 100000, "[100001]"},
                 {take_view, 100000, "[1]"},
                 {add_through_view, 100000, "[100001]"}};
    FOR_EACH(each, cases) for (int runs_backward = 0; runs_backward < 2; runs_backward++) {
        checking("case %d, backward %d", (int)(each - cases), runs_backward);
        chain job = {each->extend, each->length, runs_backward, leaf("[1]"), DP_ERROR_BACKEND};
        run_on_thread(build_and_free, &job, STACK_BYTES);
        assert_int_equal(job.status, DP_OK);
        if (runs_backward) assert_tensor(dp_grad(job.x), each->gradient);
    }
}

static void *differentiate_twice(void *argument) {
    chain *job = argument;
    DP_SCOPE;
    dp_tensor *end = job->x;
    for (int i = 0; i < job->length; i++) end = job->extend(end, job->x);
    job->status = dp_backward(dp_gradient_of(end, job->x, DP_CREATE_GRAPH));
    return NULL;
}

TEST(so_is_the_graph_of_its_backward) {
    chain job = {multiply, 30000, true, leaf("f64 [1]"), DP_ERROR_BACKEND};
    run_on_thread(differentiate_twice, &job, STACK_BYTES);
    assert_int_equal(job.status, DP_OK);
    assert_tensor(dp_grad(job.x), "f64 [900030000]");
}

TEST(a_node_runs_once_however_many_paths_lead_to_it) {
    dp_tensor *x = leaf("[1]"), *y = x;
    for (int i = 0; i < 60; i++) y = dp_add(y, y);
    assert_ok(dp_backward(y));
    assert_tensor(dp_grad(x), "[0x1p60]");
}
