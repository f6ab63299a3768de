/* Captures that the host makes with CUDA's own calls, in the strictest mode. */
#include "cuda/support/gpu.h"

#define assert_refused(call) assert_fails(call, DP_ERROR_UNSUPPORTED, "capturing", "dp_graph_begin")

enum { COUNT = 1 << 16, LARGE = 20 << 20 };

/* Ends the capture, which holds just the host's own work, and replays it. */
static void end_and_replay(cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    size_t nodes;
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphGetNodes(graph, NULL, &nodes));
    assert_int_equal(nodes, 1);
    assert_cuda(cudaGraphInstantiate(&ready, graph, 0));
    assert_cuda(cudaGraphLaunch(ready, stream));
    assert_cuda(cudaStreamSynchronize(stream));
    assert_cuda(cudaGraphExecDestroy(ready));
    assert_cuda(cudaGraphDestroy(graph));
}

static void begin_and_set(cudaStream_t stream, dp_tensor *bytes, int value) {
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_cuda(cudaMemsetAsync(dp_data(bytes), value, (size_t)dp_numel(bytes), stream));
}

static void with_each_kind_of_stream(void (*check)(dp_stream *stream)) {
    cudaStream_t hosts;
    assert_cuda(cudaStreamCreateWithFlags(&hosts, cudaStreamNonBlocking));
    dp_stream *const streams[] = {dp_stream_wrap(device, hosts), dp_per_thread_stream(device),
                                  dp_pooled_stream(device, 0)};
    FOR_EACH(each, streams) {
        DP_SCOPE;
        checking("stream %d", (int)(each - streams));
        check(*each);
    }
    dp_stream_destroy(streams[0]);
    assert_cuda(cudaStreamDestroy(hosts));
}

static void check_refusals(dp_stream *stream) {
    DP_ON_STREAM(stream);
    dp_tensor *x = ones(COUNT), *y = ones(COUNT), *bytes = filled(DP_U8, DP_INTS(COUNT), 0);
    const dp_tensor *matrix = filled(DP_F64, DP_INTS(64, 64), 1), *sparse = dp_to_sparse(matrix);
    const dp_tensor *host = pinned(COUNT, 5), *loss = dp_sum(leaf("[1]"));
    double value;
    begin_and_set(native(stream), bytes, 3);
    assert_refused(dp_copy_(y, dp_add_scalar(dp_mul_scalar(x, dp_int(2)), dp_int(1))));
    assert_refused(dp_add_(y, x));
    assert_refused(dp_copy_ex_(y, host, true));
    assert_refused(dp_uniform_(y, 0, 1));
    assert_refused(dp_sum(x));
    assert_refused(dp_nonzero(x));
    assert_refused(dp_mm(matrix, matrix));
    assert_refused(dp_mm(sparse, matrix));
    assert_refused(dp_backward(loss));
    assert_refused(dp_item(loss, &value));
    assert_refused(dp_synchronize(device));
    assert_refused(dp_graph_begin(device));
    assert_refused(dp_stream_wait_stream(dp_copy_stream(device), stream));
    end_and_replay(native(stream));
    assert_all(bytes, 3);
    assert_all(dp_add(x, y), 2);
}

TEST(calls_are_refused_and_the_capture_goes_on) {
    with_each_kind_of_stream(check_refusals);
}

static void check_other_work(dp_stream *stream) {
    DP_ON_STREAM(dp_copy_stream(device));
    dp_tensor *bytes = filled(DP_U8, DP_INTS(COUNT), 0), *host = pinned(COUNT, 1);
    dp_tensor *shared = filled(DP_U8, DP_INTS(LARGE), 0), *polled = dp_clone(shared);
    assert_ok(dp_record_stream(shared, stream));
    assert_ok(dp_record_stream(shared, dp_default_stream(device)));
    assert_ok(dp_record_stream(polled, dp_communication_stream(device)));
    assert_all(dp_neg(ones(4)), -1);
    assert_ok(dp_synchronize(device));
    assert_ok(dp_empty_cache(device));

    begin_and_set(native(stream), bytes, 4);
    dp_release(shared);
    dp_release(polled);
    dp_release(host);
    dp_release(dp_empty_ex(DP_INTS(2LL * LARGE), as(DP_U8), DP_ANY_FORMAT));
    assert_all(pinned(LARGE / 4, 2), 2);
    assert_all(dp_neg(ones(4)), -1);
    assert_ok(dp_empty_cache(device));
    assert_ok(dp_empty_cache(dp_cpu()));
    end_and_replay(native(stream));
    assert_all(bytes, 4);
}

TEST(releases_and_work_on_another_stream_leave_the_capture_whole) {
    with_each_kind_of_stream(check_other_work);
}

TEST(a_stream_may_be_wrapped_and_given_up_in_its_capture) {
    cudaStream_t hosts;
    assert_cuda(cudaStreamCreateWithFlags(&hosts, cudaStreamNonBlocking));
    dp_tensor *bytes = filled(DP_U8, DP_INTS(COUNT), 0);
    assert_ok(dp_synchronize(device));
    begin_and_set(hosts, bytes, 5);
    dp_stream *stream = dp_stream_wrap(device, hosts);
    assert_ok(dp_set_current_stream(stream));
    assert_refused(dp_neg(bytes));
    dp_stream_destroy(stream);
    end_and_replay(hosts);
    assert_cuda(cudaStreamDestroy(hosts));
    assert_all(bytes, 5);
}
