/* Deferred frees of external memory, and DLPack exports, while work on the memory is still
 * queued. */
#include "async/common.h"

#include "../src/io/dlpack_abi.h"
#include <libdispatch/dlpack.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

typedef struct external_buffer {
    float value;
    int deletions;
} external_buffer;

static void take_back(void *context) {
    external_buffer *own = context;
    own->value = -1;
    own->deletions++;
}

static void take_back_struct(dl_versioned *managed) {
    take_back(managed->context);
}

static dp_tensor *wrap(external_buffer *own, int64_t count) {
    return dp_wrap(&own->value, DP_F32, DP_INTS(count), DP_ABSENT, device, take_back, own);
}

static dp_tensor *import(external_buffer *own) {
    static dl_versioned managed;
    managed = (dl_versioned){.major = 1, .context = own, .deleter = take_back_struct};
    managed.tensor = (dl_tensor){
        .data = &own->value, .device_type = DL_EXTENSION, .code = DL_FLOAT, .bits = 32, .lanes = 1};
    return dp_from_dlpack(&managed);
}

static dp_status wait_by(int call, const dp_tensor *result) {
    double value;
    switch (call) {
    case 0: return dp_synchronize(device);
    case 1: return dp_stream_synchronize(dp_current_stream(device));
    case 2: return dp_item(result, &value);
    default: return dp_empty_cache(device);
    }
}

TEST(a_deleter_waits_for_the_operators_and_the_host_does_not) {
    use_host_kernels();
    DP_ON_STREAM(side_stream());
    for (int call = 0; call < 8; call++) {
        checking("call %d", call);
        external_buffer own = {.value = 3};
        dp_tensor *x = call < 4 ? wrap(&own, 1) : import(&own);
        enqueue_work(device);
        const dp_tensor *y = times(x, 2);
        const int waits = host_backend.waits;
        dp_release(x);
        assert_int_equal(own.deletions, 0);
        assert_int_equal(host_backend.waits, waits);
        assert_ok(wait_by(call % 4, y));
        assert_int_equal(own.deletions, 1);
        assert_true(value_of(y) == 6);
    }
}

static atomic_int slow_deleter_stage;

static void take_back_slowly(DP_UNUSED void *context) {
    slow_deleter_stage = 1;
    usleep(50000);
    slow_deleter_stage = 2;
}

static void *synchronize(void *status) {
    *(dp_status *)status = dp_synchronize(device);
    return NULL;
}

TEST(a_wait_returns_only_once_a_deleter_on_another_thread_has) {
    use_host_kernels();
    static float value;
    dp_tensor *x = dp_wrap(&value, DP_F32, DP_INTS(1), DP_ABSENT, device, take_back_slowly, NULL);
    enqueue_work(device);
    assert_ok(times(x, 2));
    dp_release(x);
    assert_int_equal(slow_deleter_stage, 0);
    pthread_t other;
    dp_status theirs;
    assert_int_equal(pthread_create(&other, NULL, synchronize, &theirs), 0);
    while (!slow_deleter_stage) usleep(100);
    const dp_status ours = dp_synchronize(device);
    const int stage = slow_deleter_stage;
    pthread_join(other, NULL);
    assert_true(ours == DP_OK && theirs == DP_OK);
    assert_int_equal(stage, 2);
}

TEST(a_deleter_runs_at_once_if_no_work_is_left) {
    use_host_kernels();
    external_buffer used = {.value = 3}, unused = {0};
    dp_tensor *x = wrap(&used, 1);
    assert_true(value_of(times(x, 2)) == 6);
    dp_release(x);
    enqueue_work(device);
    dp_release(wrap(&unused, 1));
    assert_int_equal(used.deletions + unused.deletions, 2);
}

/* No kernel reads these, so they may claim more memory than they have. */
static void wrap_for_pending_work(external_buffer *own, int64_t bytes) {
    dp_tensor *x = wrap(own, bytes / 4);
    enqueue_work(device);
    assert_ok(dp_record_stream(x, dp_current_stream(device)));
    dp_release(x);
}

TEST(a_host_that_never_waits_has_little_memory_pending) {
    use_host_kernels();
    external_buffer own = {0};
    for (int step = 1; step <= 10; step++) {
        wrap_for_pending_work(&own, 100 * MIB);
        assert_int_equal(own.deletions, dp_max_i64(step - 3, 0));
    }
    assert_ok(dp_synchronize(device));
    assert_int_equal(own.deletions, 10);
}

enum { BUFFERS_PER_THREAD = 50 };

static void *wrap_repeatedly(void *buffers) {
    DP_ON_STREAM(side_stream());
    for (int i = 0; i < BUFFERS_PER_THREAD; i++) {
        DP_SCOPE;
        if (i % 5 == 0) enqueue_work(device);
        const dp_tensor *y = times(wrap((external_buffer *)buffers + i, 1), 2);
        if (i % 10 == 9) value_of(y);
    }
    return NULL;
}

TEST(each_deleter_runs_once_among_threads) {
    use_host_kernels();
    external_buffer buffers[4][BUFFERS_PER_THREAD] = {0};
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, wrap_repeatedly, buffers[i]), 0);
    FOR_EACH(thread, threads) pthread_join(*thread, NULL);
    assert_ok(dp_synchronize(device));
    for (int i = 0; i < 4; i++) FOR_EACH(each, buffers[i]) assert_int_equal(each->deletions, 1);
}

TEST(a_cuda_graph_keeps_external_memory_until_it_is_destroyed) {
    use_host_kernels();
    external_buffer own = {.value = 3};
    dp_tensor *x = wrap(&own, 1);
    dp_graph *graph = dp_graph_begin(device);
    const dp_tensor *y = times(x, 2);
    dp_release(x);
    assert_ok(dp_graph_end(graph));
    enqueue_work(device);
    assert_ok(dp_graph_replay(graph));
    dp_graph_destroy(graph);
    assert_int_equal(own.deletions, 1);
    assert_true(value_of(y) == 6);
}

/* Returns the address. The consumer's stream is gone by the time of the deleter. */
static const void *export_to_pending_work(int64_t bytes, void *consumer, bool is_hosts) {
    dp_tensor *x = new_bytes(device, bytes);
    dl_versioned *managed = dp_to_dlpack(x, consumer);
    assert_ok(managed);
    const void *address = dp_data(x);
    dp_release(x);
    if (is_hosts) destroy_native_stream(consumer);
    managed->deleter(managed);
    return address;
}

TEST(an_export_is_not_reused_before_the_consumers_stream_is_done) {
    use_host_kernels();
    DP_ON_STREAM(side_stream());
    dp_stream *const known[] = {side_stream(), dp_default_stream(device),
                                dp_per_thread_stream(device)};
    FOR_EACH(consumer, known) {
        hold(*consumer);
        const void *address = export_to_pending_work(20 * MIB, dp_stream_native(*consumer), false);
        settle();
        assert_ptr_not_equal(dp_data(new_bytes(device, 20 * MIB)), address);
        assert_ok(dp_stream_synchronize(*consumer));
        settle();
        assert_ptr_equal(dp_data(new_bytes(device, 20 * MIB)), address);
    }
}

TEST(an_export_to_a_stream_of_the_hosts_waits_for_the_device) {
    use_host_kernels();
    const void *address = export_to_pending_work(20 * MIB, new_native_stream(device), true);
    assert_ptr_not_equal(dp_data(new_bytes(device, 20 * MIB)), address);
    assert_ok(dp_synchronize(device));
    assert_ptr_equal(dp_data(new_bytes(device, 20 * MIB)), address);
}

TEST(such_exports_do_not_pile_up_or_hide_a_fault) {
    use_host_kernels();
    void *consumer = new_native_stream(device);
    host_backend.has_fault = true;
    for (int step = 0; step < 12; step++) export_to_pending_work(64 * MIB, consumer, false);
    assert_int_equal(figure(DP_BYTES_RESERVED), 320 * MIB);
    assert_int_equal(host_backend.waits, 2);
    assert_fails(dp_synchronize(device), DP_ERROR_BACKEND, "fault");
}
