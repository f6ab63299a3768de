/* Memory outlasts the work on it, on any stream, without a call to dp_record_stream. */
#include "cuda/support/gpu.h"
#include "cuda/support/spin.h"

#include "../src/io/dlpack_abi.h"
#include <libdispatch/dlpack.h>

enum { COUNT = 1 << 20 };

static dp_tensor *all_of(double value) {
    return filled(DP_F32, DP_INTS(COUNT), value);
}

/* There is one call for each way into a kernel. */
static dp_tensor *read_by(int call, const dp_tensor *x) {
    switch (call) {
    case 0: return dp_abs(x);
    case 1: return dp_max(x);
    case 2: return dp_cat(DP_TENSORS(x, x), 0);
    default: return dp_clone(x);
    }
}

RACE(an_operator_keeps_what_it_reads_on_another_stream) {
    need_device_cache();
    dp_stream *home = dp_current_stream(device), *side = new_stream(0);
    for (int call = 0; call < 4; call++) {
        checking("call %d", call);
        dp_tensor *x = all_of(round);
        assert_ok(dp_stream_wait_stream(side, home));
        assert_ok(dp_set_current_stream(side));
        delay(side);
        const dp_tensor *y = read_by(call, x);
        assert_ok(dp_set_current_stream(home));
        dp_release(x);
        poison(dp_empty_ex(DP_INTS(COUNT), as(DP_F32), DP_ANY_FORMAT));
        assert_ok(dp_synchronize(device));
        assert_all(y, round);
    }
}

RACE(an_operator_keeps_what_it_writes_on_another_stream) {
    need_device_cache();
    dp_stream *home = dp_current_stream(device), *side = new_stream(0);
    const dp_tensor *matrix = ones(1024, 1024);
    for (int call = 0; call < 2; call++) {
        checking("call %d", call);
        dp_tensor *out = ones(1024, 1024);
        assert_ok(dp_stream_wait_stream(side, home));
        assert_ok(dp_set_current_stream(side));
        delay(side);
        assert_ok(call ? dp_mm_out(out, matrix, matrix) : dp_add_out(out, matrix, matrix));
        assert_ok(dp_set_current_stream(home));
        dp_release(out);
        const dp_tensor *next = dp_full_ex(DP_INTS(COUNT), dp_int(9), as(DP_F32));
        assert_ok(dp_synchronize(device));
        assert_all(next, 9);
    }
}

static int deletions;

static void poison_and_release(void *tensor) {
    DP_ON_STREAM(dp_copy_stream(device));
    poison(tensor);
    dp_release(tensor);
    deletions++;
}

RACE(a_deleter_runs_after_the_operators) {
    need_device_cache();
    dp_tensor *owner = dp_keep(all_of(round));
    assert_ok(dp_synchronize(device));
    dp_tensor *x = dp_wrap(dp_data(owner), DP_F32, DP_INTS(COUNT), DP_ABSENT, device,
                           poison_and_release, owner);
    deletions = 0;
    delay(dp_current_stream(device));
    const dp_tensor *y = dp_neg(x);
    dp_release(x);
    assert_ok(dp_synchronize(device));
    assert_int_equal(deletions, 1);
    assert_all(y, -round);
    assert_ok(dp_synchronize(device));
}

RACE(an_export_outlasts_the_work_on_a_stream_that_has_gone) {
    need_device_cache();
    cudaStream_t consumer;
    assert_cuda(cudaStreamCreateWithFlags(&consumer, cudaStreamNonBlocking));
    dp_tensor *x = all_of(round), *copy = all_of(0);
    dl_versioned *managed = dp_to_dlpack(x, consumer);
    dp_release(x);
    assert_cuda(launch_spin(consumer, DELAY_MS));
    assert_cuda(cudaMemcpyAsync(dp_data(copy), managed->tensor.data, COUNT * sizeof(float),
                                cudaMemcpyDeviceToDevice, consumer));
    assert_cuda(cudaStreamDestroy(consumer));
    managed->deleter(managed);
    poison(dp_empty_ex(DP_INTS(COUNT), as(DP_F32), DP_ANY_FORMAT));
    assert_ok(dp_synchronize(device));
    assert_all(copy, round);
}
