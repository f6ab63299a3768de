/* Every operator keeps to the current stream without waiting for it, and can be captured. */
#include "cuda/support/gpu.h"
#include "support/samples.h"

static void overwrite_arguments(const sample_call *call, const sample_call *fresh) {
    for (int i = 0; i < call->memory.count; i++)
        overwrite(DP_UNCONST(dp_tensor *, call->memory.tensors[i]), fresh->memory.tensors[i]);
}

/* A read-only result is part of a sparse tensor, and nothing would restore it. */
static bool can_poison(const dp_tensor *result) {
    return dp_layout_of(result) == DP_STRIDED && dp_device_of(result).type == DP_CUDA &&
           !dp_is_read_only(result);
}

static dp_status replay_twice(dp_graph *graph, const sample_call *call, dp_tensors results) {
    for (int seed = 1; seed <= 2; seed++) {
        const sample_call fresh = make_call(call->sample, seed);
        for (int i = 0; i < results.count; i++)
            if (can_poison(results.tensors[i])) poison(memory_of(results.tensors[i]));
        overwrite_arguments(call, &fresh);
        const dp_tensors expected = run_call(&fresh);
        dp_manual_seed(1); /* as run_call does */
        DP_TRY(dp_graph_replay(graph));
        DP_TRY(compare_results(call->sample, results, expected));
    }
    return DP_OK;
}

static dp_status expect_refusal(dp_tensors results) {
    if (results.count >= 0)
        return DP_FAIL(DP_ERROR_ARGUMENT, "the row says that it waits, but it was captured");
    const bool is_refused =
        dp_error_code() == DP_ERROR_UNSUPPORTED && strstr(dp_error_message(), "captur");
    return is_refused ? DP_OK : dp_error_code();
}

/* A device's first sparse product cannot be captured. This runs as late as it can, so that it loads
 * no kernel for the dense samples before it. */
static void prepare_for_sparse_products(const sample_call *call) {
    for (int i = 0; i < call->sample->op->argument_count; i++) {
        const dp_value argument = call->arguments[i];
        if (argument.tag == DP_TAG_TENSOR && dp_layout_of(argument.tensor) != DP_STRIDED)
            assert_ok(dp_mm(dp_to_sparse(ones(1, 1)), ones(1, 1)));
    }
}

/* The capture comes first, so that it is what loads the kernels, and makes cuBLAS's handle. */
static dp_status check_replay(const op_sample *sample) {
    const sample_call call = make_call(sample, 0);
    prepare_for_sparse_products(&call);
    dp_graph *graph = dp_graph_begin(device);
    DP_TRY(dp_status_of(graph));
    const dp_tensors results = run_call(&call);
    dp_status status = dp_graph_end(graph);
    if (status == DP_OK && sample->waits) status = expect_refusal(results);
    else if (status == DP_OK && results.count < 0) status = dp_error_code();
    else if (status == DP_OK) status = replay_twice(graph, &call, results);
    dp_graph_destroy(graph);
    return status;
}

/* A kernel on any other stream runs too soon. It reads stale input, or its output is poisoned. */
static dp_status check_stream(const op_sample *sample) {
    const dp_stream *stream = dp_current_stream(device);
    const sample_call call = make_call(sample, 0);
    const sample_call fresh = make_call(sample, 1), twin = make_call(sample, 1);
    const dp_tensors expected = run_call(&twin);
    {
        DP_SCOPE; /* to leave wrong values in the memory that it will use again */
        if (expected.count < 0 || run_call(&call).count < 0) return dp_error_code();
    }
    assert_ok(dp_synchronize(device));

    if (sample->waits) delay(stream);
    else close_gate(stream);
    {
        DP_SCOPE;
        for (int i = 0; i < expected.count; i++)
            for (int copy = 0; copy < 8 && can_poison(expected.tensors[i]); copy++)
                poison(memory_of(dp_empty_like(expected.tensors[i])));
    }
    overwrite_arguments(&call, &fresh);
    const dp_tensors results = run_call(&call);
    assert_cuda(cudaStreamSynchronize(cudaStreamLegacy));
    if (!sample->waits) open_gate();
    return compare_results(sample, results, expected);
}

static void check_streams(const sample_table *table) {
    need_device_cache();
    enter_new_stream();
    check_samples(table, check_stream);
}

TEST(each_sample_is_replayed_or_is_refused_because_it_waits) {
    check_samples(all_samples(), check_replay);
}

TEST(each_sample_keeps_to_the_current_stream) {
    check_streams(all_samples());
}

/* A scenario is several calls on a square float32 matrix. It covers what no sample of a single
 * operator shows. */
typedef struct scenario {
    const char *schema, *row;
    dp_tensor *(*run)(const dp_tensor *x);
} scenario;

/* Each of these kernels is launched with PDL, and reads what the previous kernel writes last. */
static dp_tensor *chain_of_gemvs(const dp_tensor *x) {
    x = dp_detach(x);
    dp_tensor *v = dp_select(x, 0, 0);
    for (int i = 0; i < 8; i++) {
        v = dp_layer_norm(dp_mv(x, v), dp_sizes(v), DP_NONE, DP_NONE);
        v = dp_softmax(dp_mv(dp_t(x), dp_mv(x, v)), 0);
        v = dp_add(dp_sin(dp_mv(x, v)), dp_sum(dp_mm(x, dp_mul(x, v))));
    }
    return v;
}

static dp_tensor *gradient_through_sin(const dp_tensor *y, const dp_tensor *x) {
    return dp_backward(dp_sum(dp_sin(y))) == DP_OK ? dp_grad(x) : NULL;
}

static dp_tensor *write_through_a_view(const dp_tensor *x) {
    x = dp_require_grad(dp_detach(x));
    return gradient_through_sin(
        dp_diagonal(dp_mul_(dp_narrow(dp_clone(x), 0, 1, 9), dp_select(x, 0, 0))), x);
}

static dp_tensor *second_derivative(const dp_tensor *x) {
    x = dp_require_grad(dp_detach(x));
    return gradient_through_sin(dp_gradient_of(dp_sum(dp_tanh(dp_mul(x, x))), x, DP_CREATE_GRAPH),
                                x);
}

static dp_status run_scenario(DP_UNUSED const dp_op *op, dp_context context,
                              const dp_value *arguments, dp_value *results) {
    *results = dp_tensor_value(((const scenario *)context.kernel->user)->run(arguments->tensor));
    return dp_status_of(results->tensor);
}

/* Each scenario becomes an operator, so that it has a sample like any other operator. */
static const sample_table *scenario_samples(void) {
#define SCENARIO(name)                                                                             \
    { "test::" #name "(Tensor x) -> Tensor", "test::" #name "(f32[256, 256])", name }
    static scenario scenarios[] = {SCENARIO(chain_of_gemvs), SCENARIO(write_through_a_view),
                                   SCENARIO(second_derivative)};
    static sample_table table;
    for (int i = table.count; i < DP_COUNT(scenarios); i++) {
        assert_ok(dp_register_boxed(dp_define(scenarios[i].schema),
                                    DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD, "run_scenario",
                                    run_scenario, &scenarios[i]));
        assert_ok(add_row(&table, scenarios[i].row, "operators.c", __LINE__));
    }
    assert_int_equal(table.count, DP_COUNT(scenarios));
    return &table;
}

TEST(each_scenario_is_replayed) {
    check_samples(scenario_samples(), check_replay);
}

TEST(each_scenario_keeps_to_the_current_stream) {
    check_streams(scenario_samples());
}

RACE(nonzero_waits_for_the_current_stream) {
    const dp_stream *stream = enter_new_stream();
    dp_tensor *x = T("[0, 0, 0]"), *fresh = T(round == 1 ? "[1, 0, 0]" : "[0, 1, 1]");
    delay(stream);
    overwrite(x, fresh);
    assert_tensor(dp_nonzero(x), round == 1 ? "i64 [[0]]" : "i64 [[1], [2]]");
}
