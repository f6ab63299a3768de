/* Work follows the current stream. The cases hold a stream up at a gate, so that work which runs
 * anywhere else reads stale input every time. */
#include "support/tensors.h"
#include <libdispatch/kernel/cuda.h>
#include <libdispatch/kernel/tensor.h>
#include <stdatomic.h>
#include <time.h>

enum { SIDE = 512, LONG_WAIT_MS = 5000, SHORT_WAIT_MS = 100 };

static struct gate {
    atomic_bool is_open;
    int patience_ms; /* after which it opens by itself */
} gate;

static void wait_at_gate(DP_UNUSED void *unused) {
    for (int waited = 0; waited < gate.patience_ms && !gate.is_open; waited++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void close_gate(int patience_ms) {
    assert_ok(dp_synchronize(device));
    gate.is_open = false;
    gate.patience_ms = patience_ms;
    assert_ok(DP_CUDA_CHECK(cudaLaunchHostFunc(dp_cuda_stream(device), wait_at_gate, NULL)));
}

/* Goes round the library, whose own copy is among what is tested. */
static void overwrite(dp_tensor *to, const dp_tensor *from) {
    const size_t bytes = (size_t)(dp_numel(to) * dp_element_size(dp_dtype_of(to)));
    assert_ok(DP_CUDA_CHECK(cudaMemcpyAsync(dp_data(to), dp_data(from), bytes,
                                            cudaMemcpyDeviceToDevice, dp_cuda_stream(device))));
}

static dp_stream *enter_new_stream(void) {
    dp_stream *stream = dp_stream_create(device, 0);
    assert_ok(dp_set_current_stream(stream));
    return stream;
}

static dp_tensor *filled_in_part(const dp_tensor *x) {
    dp_tensor *all = dp_alias(x);
    return dp_fill_(dp_select(all, 0, 1), dp_int(7)) ? all : NULL;
}

static dp_tensor *strided_copy(const dp_tensor *x) {
    return dp_contiguous(dp_t(x));
}

static dp_tensor *converted(const dp_tensor *x) {
    return dp_to(x, as(DP_F64));
}

static dp_tensor *squared(const dp_tensor *x) {
    return dp_mm(x, x);
}

static dp_tensor *loss(const dp_tensor *x) {
    return dp_nll_loss(x, dp_argmax_ex(x, dp_int(1), false));
}

static dp_tensor *gradient(const dp_tensor *x) {
    dp_tensor *input = dp_require_grad(dp_detach(x));
    return dp_backward(loss(dp_log_softmax(input, 1))) == DP_OK ? dp_grad(input) : NULL;
}

TEST(every_kind_of_kernel_runs_on_the_current_stream_without_waiting) {
    static const struct {
        const char *name;
        dp_tensor *(*run)(const dp_tensor *);
    } kinds[] = {
        {"exp", dp_exp},   {"clone", dp_clone},      {"strided copy", strided_copy},
        {"to", converted}, {"fill", filled_in_part}, {"sum", dp_sum},
        {"mm", squared},   {"nll_loss", loss},       {"backward", gradient},
    };
    need_device_cache();
    dp_stream *stream = enter_new_stream();
    FOR_EACH(kind, kinds) {
        DP_SCOPE;
        checking("%s", kind->name);
        dp_tensor *fresh = sample(DP_F32, DP_INTS(SIDE, SIDE), 1, 2), *x = ones(SIDE, SIDE);
        /* This also loads the kernels, which may wait for the whole device. */
        dp_tensor *expected = kind->run(dp_clone(fresh));

        close_gate(LONG_WAIT_MS);
        overwrite(x, fresh);
        dp_tensor *result = kind->run(x);
        assert_ok(DP_CUDA_CHECK(cudaStreamSynchronize(cudaStreamLegacy)));
        assert_int_equal(cudaStreamQuery(dp_cuda_stream(device)), cudaErrorNotReady);
        gate.is_open = true;
        assert_same(result, expected);
    }
    dp_stream_destroy(stream);
}

TEST(item_waits_for_the_current_stream) {
    dp_stream *stream = enter_new_stream();
    dp_tensor *x = T("1"), *fresh = T("2");
    close_gate(SHORT_WAIT_MS);
    overwrite(x, fresh);
    double value = 0;
    assert_ok(dp_item(x, &value));
    assert_true(value == 2);
    dp_stream_destroy(stream);
}

TEST(an_event_is_pending_until_its_work_has_run_and_orders_another_stream) {
    dp_tensor *x = T("1"), *fresh = T("2");
    dp_stream *first = dp_current_stream(device), *second = enter_new_stream();
    dp_event *written = dp_event_create(device, 0);
    close_gate(LONG_WAIT_MS);
    overwrite(x, fresh);
    assert_ok(dp_event_record(written, second));

    assert_ok(dp_set_current_stream(first));
    assert_ok(dp_stream_wait_event(first, written));
    dp_tensor *copy = dp_clone(x);
    bool done = true;
    assert_ok(dp_event_query(written, &done));
    assert_false(done);
    assert_int_equal(cudaStreamQuery(dp_cuda_stream(device)), cudaErrorNotReady);

    gate.is_open = true;
    assert_ok(dp_event_synchronize(written));
    assert_ok(dp_event_query(written, &done));
    assert_true(done);
    assert_tensor(copy, "2");
    dp_event_destroy(written);
    dp_stream_destroy(second);
}

TEST(a_pinned_source_may_change_once_its_copy_has_returned) {
    enum { COUNT = 1 << 20 };
    void *memory = NULL;
    assert_ok(DP_CUDA_CHECK(cudaMallocHost(&memory, COUNT * sizeof(float))));
    dp_tensor *host = dp_wrap(memory, DP_F32, DP_INTS(COUNT), DP_ABSENT, dp_cpu(), NULL, NULL);
    dp_tensor *x = filled(DP_F32, DP_INTS(COUNT), 0);
    assert_ok(dp_fill_(host, dp_int(1)));

    close_gate(SHORT_WAIT_MS);
    assert_ok(dp_copy_(x, host));
    assert_ok(dp_fill_(host, dp_int(9)));
    assert_same(x, ones(COUNT));
    assert_ok(DP_CUDA_CHECK(cudaFreeHost(memory)));
}
