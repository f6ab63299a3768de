/* A C++ exception that leaves the host's code in the middle of autograd. The harness finds leaks.
 */
#include "extension/exceptions.h"

#include "my_ops_kernels.h"
#include "support/host_backend.h"
#include "support/tensors.h"
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

/* The place that throws when this counts down to 0. */
static int countdown;

static void perhaps_throw(void) {
    if (countdown == 0 || --countdown > 0) return;
    DP_SCOPE;
    DP_AUTOCAST(DP_CPU, DP_F16);
    DP_NO_GRAD;
    if (dp_new_tensor(DP_INTS(1), DP_F32, dp_cpu())) throw_from_cxx();
}

dp_tensor *square(const dp_tensor *self) {
    perhaps_throw();
    return dp_mul(self, self);
}

static const dp_tensor *throwing_hook(const dp_tensor *grad, DP_UNUSED void *context) {
    perhaps_throw();
    return grad;
}

static void throwing_backward(DP_UNUSED const dp_node *node, const dp_tensor *const *grads,
                              const dp_tensor **input_grads) {
    perhaps_throw();
    input_grads[0] = grads[0];
}

static dp_status throwing_kernel(const dp_op *op, dp_context context, const dp_value *arguments,
                                 dp_value *results) {
    perhaps_throw();
    return dp_redispatch(op, dp_keys_below(context), arguments, results);
}

static dp_tensor *w, *root;

static void run_backward(void) {
    assert_ok(dp_backward_ex(root, DP_NONE, DP_RETAIN_GRAPH));
}

static void find_gradient(void) {
    assert_ok(dp_gradient_of(root, w, DP_CREATE_GRAPH));
}

/* Throws at each place that `body` reaches, in turn, and returns how many there are. */
static int throw_everywhere(void (*body)(void)) {
    DP_AUTOCAST(device.type, DP_BF16);
    const dp_thread before = dp_this_thread;
    const dp_stream *stream = device.type == DP_CPU ? NULL : dp_current_stream(device);
    for (int place = 1;; place++) {
        checking("place %d", place);
        countdown = place;
        const bool has_thrown = is_left_by_exception(body);
        countdown = 0;
        assert_int_equal(dp_this_thread.included, before.included);
        assert_int_equal(dp_this_thread.excluded, before.excluded);
        assert_int_equal(dp_this_thread.autocast, before.autocast);
        assert_int_equal(dp_this_thread.scope_depth, before.scope_depth);
        if (stream) assert_ptr_equal(dp_current_stream(device), stream);
        if (!has_thrown) return place - 1;
    }
}

static void *run_backward_afresh(void *status) {
    *(dp_status *)status = dp_zero_grad(w) == DP_OK ? dp_backward(root) : dp_error_code();
    return NULL;
}

/* On another thread, which would wait for a lock that this one still held. */
static void assert_backward_gives(const char *expected) {
    dp_status status = DP_ERROR_AUTOGRAD;
    run_on_thread(run_backward_afresh, &status, 0);
    assert_ok(status);
    assert_tensor(dp_grad(w), expected);
}

static void count_deletion(void *count) {
    ++*(int *)count;
}

TEST(from_a_hook_or_a_written_backward) {
    static const dp_node_type type = {"ThrowingBackward0", throwing_backward, 1, 1, 0};
    int deletions = 0;
    w = leaf("[1, 2]");
    const dp_tensor *h = dp_mul(w, w);
    assert_ok(dp_add_hook(h, throwing_hook, count_deletion, &deletions));
    assert_ok(dp_add_hook(w, throwing_hook, NULL, NULL));
    root = dp_sum(dp_node_finish(dp_node_new(&type, &h), dp_clone(dp_detach(h))));
    assert_int_equal(throw_everywhere(run_backward), 3);
    assert_int_equal(throw_everywhere(find_gradient), 3);
    assert_backward_gives("[2, 4]");
    assert_ok(dp_remove_hook(h, throwing_hook, &deletions));
    assert_int_equal(deletions, 1);
}

static void run_forward(void) {
    DP_SCOPE;
    dp_tensor *h = my_square(w);
    assert_ok(dp_mul_(dp_narrow(h, 0, 0, 1), dp_narrow(w, 0, 1, 1)));
    assert_ok(dp_gt_scalar_(dp_clone(h), dp_int(0)));
    root = dp_escape(dp_sum(dp_add(dp_cat(dp_split(h, 1, 0), 0), w)));
}

/* A mode sees every call, those that accumulate among them. */
TEST(from_any_kernel_that_forward_or_backward_calls) {
    dp_key mode;
    assert_ok(dp_claim_mode("Throwing", &mode));
    WITH(dp_register_fallback(mode, "throwing", throwing_kernel, NULL));
    DP_INCLUDE_KEYS(DP_KEY_BIT(mode));
    w = leaf("[3, 2]");
    assert_true(throw_everywhere(run_forward) > 10);
    for (int has_gradient = 0; has_gradient < 2; has_gradient++)
        assert_true(throw_everywhere(run_backward) > 10);
    assert_true(throw_everywhere(find_gradient) > 10);
    assert_backward_gives("[13, 14]");
}

static dp_status throwing_override(const dp_op *op, dp_context context, const dp_value *arguments,
                                   dp_value *results) {
    perhaps_throw();
    return dp_call_beneath(op, context, arguments, results);
}

static void overwrite(void) {
    DP_SCOPE;
    assert_ok(dp_gt_scalar_(dp_mul(w, w), dp_int(0)));
}

TEST(from_a_kernel_beneath_a_node_that_is_being_built) {
    const dp_key key = (dp_key)device.type;
    WITH(dp_register_boxed(dp_find("aten::mul.Tensor"), key, "throwing", throwing_override, NULL));
    WITH(dp_register_boxed(dp_find("aten::gt_.Scalar"), key, "throwing", throwing_override, NULL));
    w = leaf("[3, 2]");
    assert_int_equal(throw_everywhere(overwrite), 2);
}

TEST(from_a_node_on_another_stream) {
    use_host_kernels();
    w = leaf("[3]");
    dp_stream *side = dp_pooled_stream(device, 0);
    assert_ok(dp_stream_wait_stream(side, dp_current_stream(device)));
    {
        DP_ON_STREAM(side);
        root = dp_mul(w, w);
    }
    assert_ok(dp_add_hook(root, throwing_hook, NULL, NULL));
    assert_int_equal(throw_everywhere(run_backward), 1);
    assert_tensor(dp_grad(w), "[6]");
}

typedef struct pieces {
    pthread_t caller;
    atomic_int done;
    atomic_bool has_thrown;
} pieces;

static pieces shared;

/* Workers are still in the job when the caller throws. */
static void throw_on_caller(DP_UNUSED int64_t begin, DP_UNUSED int64_t end, void *context) {
    pieces *job = context;
    if (pthread_equal(pthread_self(), job->caller)) {
        job->has_thrown = true;
        throw_from_cxx();
    }
    while (!job->has_thrown) sched_yield();
    usleep(20000);
    job->done++;
}

static void share_work(void) {
    dp_parallel_for(64, 1, throw_on_caller, &shared);
}

static void note_if_whole(int64_t begin, int64_t end, void *whole) {
    if (end - begin == 64) *(bool *)whole = true;
}

TEST(from_the_callers_piece_of_a_parallel_loop) {
    const int threads = dp_num_threads();
    assert_ok(dp_set_num_threads(4));
    shared.caller = pthread_self();
    assert_true(is_left_by_exception(share_work));
    const int done = shared.done;
    bool ran_alone = false;
    dp_parallel_for(64, 1, note_if_whole, &ran_alone);
    assert_false(ran_alone);
    assert_int_equal(shared.done, done);
    assert_ok(dp_set_num_threads(threads));
}
