/* What the library says of a device, beside what the runtime says. */
#include "cuda/support/gpu.h"
#include "cuda/support/spin.h"

static int runtime_count(void) {
    int count = 0;
    assert_cuda(cudaGetDeviceCount(&count));
    return count;
}

static int runtime_device(void) {
    int index = -1;
    assert_cuda(cudaGetDevice(&index));
    return index;
}

TEST(the_count_and_the_properties_are_the_runtimes) {
    assert_int_equal(dp_device_count(DP_CUDA), runtime_count());
    for (int index = 0; index < runtime_count(); index++) {
        const dp_device gpu = dp_cuda(index);
        struct cudaDeviceProp known;
        assert_cuda(cudaGetDeviceProperties(&known, index));
        assert_string_equal(dp_device_name(gpu), known.name);
        assert_int_equal(dp_device_property(gpu, DP_TOTAL_MEMORY), known.totalGlobalMem);
        assert_in_range(dp_device_property(gpu, DP_FREE_MEMORY), 1, known.totalGlobalMem - 1);
        assert_int_equal(dp_device_property(gpu, DP_PROCESSOR_COUNT), known.multiProcessorCount);
        assert_int_equal(dp_device_property(gpu, DP_CAPABILITY_MAJOR), known.major);
        assert_int_equal(dp_device_property(gpu, DP_CAPABILITY_MINOR), known.minor);
        assert_int_equal(dp_device_property(gpu, DP_COPY_ENGINE_COUNT), known.asyncEngineCount);
        assert_int_equal(dp_device_property(gpu, (dp_property)99), -1);
    }
}

TEST(the_current_device_is_the_runtimes) {
    const int last = runtime_count() - 1;
    assert_true(dp_same_device(dp_current_device(DP_CUDA), dp_cuda(runtime_device())));
    {
        DP_ON_DEVICE(dp_cuda(last));
        assert_int_equal(runtime_device(), last);
        assert_tensor(dp_neg(T("1")), "-1");
        assert_int_equal(runtime_device(), last);
    }
    assert_int_equal(runtime_device(), 0);
    assert_cuda(cudaSetDevice(last));
    assert_int_equal(dp_current_device(DP_CUDA).index, last);
    assert_ok(dp_set_current_device(device));
    assert_int_equal(runtime_device(), 0);
}

TEST(a_device_that_is_not_there_is_an_error_and_changes_nothing) {
    const dp_device absent = dp_cuda(runtime_count());
    const dp_text name = dp_device_text(absent);
    assert_fails(dp_set_current_device(absent), DP_ERROR_DEVICE, name.text);
    assert_int_equal(dp_exchange_device(absent).type, DP_INVALID_DEVICE);
    assert_fails(dp_device_name(absent), DP_ERROR_DEVICE, name.text);
    assert_fails(dp_stream_create(absent, 0), DP_ERROR_DEVICE, name.text);
    assert_fails(dp_graph_begin(absent), DP_ERROR_DEVICE, name.text);
    assert_fails(dp_to(T("1"), (dp_options){.device = absent}), DP_ERROR_DEVICE, name.text);
    assert_int_equal(runtime_device(), 0);
    assert_tensor(dp_neg(T("1")), "-1");
}

RACE(synchronizing_waits_for_every_stream_and_the_hosts_own) {
    dp_stream *ours = new_stream(0);
    cudaStream_t hosts;
    assert_cuda(cudaStreamCreateWithFlags(&hosts, cudaStreamNonBlocking));
    delay(ours);
    assert_ok(dp_synchronize(device));
    assert_true(is_drained(ours));
    assert_cuda(launch_spin(hosts, DELAY_MS));
    assert_ok(dp_synchronize(device));
    assert_cuda(cudaStreamQuery(hosts));
    assert_cuda(cudaStreamDestroy(hosts));
}

RACE(a_copy_between_two_gpus_follows_the_streams_of_both) {
    if (runtime_count() < 2) skip_because("it needs two GPUs");
    dp_tensor *x = ones(1024), *fresh = filled(DP_F32, DP_INTS(1024), round + 1);
    delay(dp_current_stream(device));
    overwrite(x, fresh);
    dp_tensor *there = dp_to(x, (dp_options){.device = dp_cuda(1)});
    assert_all(dp_neg(there), -(round + 1));
    assert_fails(dp_add(x, there), DP_ERROR_DEVICE, "cuda:0", "cuda:1");
}
