/* Each kernel that is launched with PDL (programmatic dependent launch) waits for the kernel before
 * it; see Note [PDL]. */
#include "cuda/support/gpu.h"
#include "cuda/support/late_copy.h"
#include "cuda/support/sm75_cubin.h"
#include "cuda/support/sm75_ptx.h"
#include "cuda/support/spin.h"
#include "support/samples.h"

#include <libdispatch/kernel/inspect.h>

static dp_key late_mode;
static int delayed_calls;

static bool can_delay(const dp_tensor *tensor) {
    return tensor != DP_NONE && dp_device_of(tensor).type == DP_CUDA &&
           dp_layout_of(tensor) == DP_STRIDED && dp_numel(tensor) > 0;
}

/* Zeroes the call's tensors on the GPU, and has a slow kernel put their elements back. A kernel
 * that does not wait for the slow kernel reads zeros, or has its output overwritten. */
static dp_status delay_arguments(const dp_op *op, const dp_value *arguments) {
    late_copies copies = {0};
    cudaStream_t stream = dp_cuda_stream(device);
    for (int i = 0; i < op->argument_count; i++) {
        const dp_tensors tensors = dp_tensors_in(&arguments[i]);
        for (int item = 0; item < tensors.count; item++) {
            const dp_tensor *tensor = tensors.tensors[item];
            if (!can_delay(tensor)) continue;
            if (copies.count == MOST_LATE_COPIES)
                return DP_FAIL(DP_ERROR_ARGUMENT, "there are too many tensors to delay");
            const int64_t bytes = dp_numel(memory_of(tensor)) * dp_dtype_size(dp_dtype_of(tensor));
            const dp_tensor *saved = dp_new_tensor(DP_INTS(bytes), DP_U8, device);
            DP_TRY(dp_status_of(saved));
            copies.items[copies.count++] = (late_copy){dp_data(tensor), dp_data(saved), bytes};
            DP_TRY(DP_CUDA_CHECK(cudaMemcpyAsync(dp_data(saved), dp_data(tensor), bytes,
                                                 cudaMemcpyDeviceToDevice, stream)));
        }
    }
    /* The tensors are zeroed only once all of them are saved, since they may overlap. */
    for (const late_copy *each = copies.items; each < copies.items + copies.count; each++)
        DP_TRY(DP_CUDA_CHECK(cudaMemsetAsync(each->to, 0, each->bytes, stream)));
    delayed_calls += copies.count > 0;
    return DP_CUDA_CHECK(launch_late_copies(stream, &copies));
}

/* A mode sees each call, and so also those in the middle of a composite or of backward. */
static dp_status call_late(const dp_op *op, dp_context context, const dp_value *arguments,
                           dp_value *results) {
    const dp_kernel *kernel = dp_kernel_in_slot(op, DP_KEY_CUDA, NULL);
    if (kernel && kernel->key == DP_KEY_CUDA) DP_TRY(delay_arguments(op, arguments));
    return dp_call_beneath(op, context, arguments, results);
}

static dp_tensors run_late(const sample_call *call) {
    DP_INCLUDE_KEYS(DP_KEY_BIT(late_mode));
    return run_call(call);
}

/* The plain run comes first, since loading a kernel may wait for the whole device. */
static dp_status check_launches(const op_sample *sample) {
    const sample_call plain = make_call(sample, 1), call = make_call(sample, 1);
    const dp_tensors expected = run_call(&plain);
    return compare_results(sample, run_late(&call), expected);
}

/* A capture turns a PDL launch into a different kind of edge in the graph, so graphs are tested
 * too. */
static dp_status check_captured_launches(const op_sample *sample) {
    if (sample->waits) return DP_OK;
    const sample_call plain = make_call(sample, 1), call = make_call(sample, 1);
    const dp_tensors expected = run_call(&plain);
    dp_graph *graph = dp_graph_begin(device);
    DP_TRY(dp_status_of(graph));
    const dp_tensors results = run_late(&call);
    dp_status status = dp_graph_end(graph);
    if (status == DP_OK) status = dp_graph_replay(graph);
    if (status == DP_OK) status = compare_results(sample, results, expected);
    dp_graph_destroy(graph);
    return status;
}

static int major_version(void) {
    int major;
    assert_cuda(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device.index));
    return major;
}

static void check_with_late_arguments(sample_check *check) {
    if (major_version() < 9) skip_because("this GPU has no PDL");
    assert_ok(dp_claim_mode("Late", &late_mode));
    dp_registration *fallback = dp_register_fallback(late_mode, "call_late", call_late, NULL);
    assert_ok(fallback);
    WITH(fallback);
    delayed_calls = 0;
    check_samples(all_samples(), check);
    assert_true(delayed_calls > 0);
}

TEST(each_sample_waits_for_its_arguments) {
    check_with_late_arguments(check_launches);
}

TEST(each_sample_waits_for_its_arguments_in_a_graph) {
    check_with_late_arguments(check_captured_launches);
}

/* Returns a tensor that holds zeros until well after the next kernel has started. */
static dp_tensor *late(dp_ints sizes, int value) {
    dp_tensor *x = filled(DP_F32, sizes, 0);
    assert_cuda(launch_late_fill(x, (float)value, DELAY_MS));
    return x;
}

/* The second round uses the answer that the first round cached for the kernel. */
RACE(a_kernel_compiled_without_pdl_is_launched_without_it) {
    dp_tensor *x = late(DP_INTS(1), round);
    assert_cuda(launch_sm75_ptx_negation(x));
    assert_all(x, -round);

    dp_graph *graph = begin_graph();
    assert_cuda(launch_late_fill(x, 7, DELAY_MS));
    assert_cuda(launch_sm75_ptx_negation(x));
    assert_ok(dp_graph_end(graph));
    assert_ok(dp_graph_replay(graph));
    assert_all(x, -7);
}

/* The runtime cannot say whether such a kernel was compiled for PDL. */
TEST(a_kernel_with_no_image_for_the_gpu_is_an_error) {
    if (major_version() == 7) skip_because("this GPU can run the code");
    for (int attempt = 0; attempt < 2; attempt++) {
        assert_fails(DP_CUDA_CHECK(launch_sm75_cubin(device)), DP_ERROR_BACKEND,
                     "cudaErrorNoKernelImageForDevice");
        assert_all(dp_neg(ones(4)), -1);
    }
}

RACE(a_kernel_waits_for_a_copy_and_for_another_stream) {
    dp_tensor *x = ones(4), *y = ones(4), *source = pinned(4, 2 * round);
    dp_stream *first = enter_new_stream();
    dp_event *event = new_event(0);
    assert_ok(dp_synchronize(device));
    delay(first);
    assert_ok(dp_copy_ex_(x, source, true));
    assert_ok(dp_neg_(x));
    assert_ok(dp_event_record(event, first));

    dp_stream *second = enter_new_stream();
    assert_ok(dp_neg_(y));
    assert_ok(dp_stream_wait_event(second, event));
    assert_all(dp_mul(x, y), 2 * round);
}
