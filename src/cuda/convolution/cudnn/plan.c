/* Describes a convolution to cuDNN, and chooses its engine. */
#include "cuda/convolution/cudnn/plan.h"

enum {
    MOST_ENGINES = 32,
    /* An FFT can ask for gigabytes where the operands have megabytes. */
    FREE_WORKSPACE_BYTES = 256 << 20,
    WORKSPACE_PER_OPERAND_BYTE = 8,
};

/* The descriptors that lead to a plan. */
typedef struct graph {
    cudnnHandle_t handle;
    const dp_cudnn_problem *problem;
    int dims; /* cuDNN needs at least 2 */
    int64_t operand_bytes;
    dp_descriptor tensors[DP_CUDNN_TENSORS], convolution, operation, operations;
} graph;

static void destroy_graph(graph *made) {
    dp_cudnn_destroy(&made->operations);
    dp_cudnn_destroy(&made->operation);
    dp_cudnn_destroy(&made->convolution);
    for (int i = 0; i < DP_CUDNN_TENSORS; i++) dp_cudnn_destroy(&made->tensors[i]);
}

static cudnnDataType_t type_of(dp_dtype dtype) {
    switch (dtype) {
    case DP_F16: return CUDNN_DATA_HALF;
    case DP_BF16: return CUDNN_DATA_BFLOAT16;
    case DP_F32: return CUDNN_DATA_FLOAT;
    default: return CUDNN_DATA_DOUBLE;
    }
}

static cudnnStatus_t describe_tensor(graph *made, int64_t which) {
    const dp_cudnn_problem *problem = made->problem;
    const int64_t outputs = problem->groups * problem->output_channels;
    int64_t sizes[2 + DP_AXES] = {which == DP_CUDNN_WEIGHT ? outputs : problem->batch,
                                  which == DP_CUDNN_OUTPUT ? outputs : problem->input_channels};
    if (which == DP_CUDNN_INPUT) sizes[1] *= problem->groups;
    int64_t strides[2 + DP_AXES], stride = problem->channels_last ? sizes[1] : 1;
    for (int dim = made->dims - 1; dim >= 0; dim--) {
        const dp_axis *axis = &problem->window.axes[DP_AXES - made->dims + dim];
        sizes[2 + dim] = (const int[]){axis->input, axis->kernel, axis->output}[which];
        strides[2 + dim] = stride;
        stride *= sizes[2 + dim];
    }
    strides[1] = problem->channels_last ? 1 : stride;
    strides[0] = problem->channels_last ? stride : stride * sizes[1];
    made->operand_bytes += sizes[0] * strides[0] * dp_element_size(problem->dtype);

    const cudnnDataType_t type = type_of(problem->dtype);
    const int64_t alignment = problem->alignment;
    return DP_CUDNN_DESCRIBE(&made->tensors[which], CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                             DP_ATTRIBUTE(TENSOR_DATA_TYPE, DATA_TYPE, 1, &type),
                             DP_ATTRIBUTE(TENSOR_DIMENSIONS, INT64, 2 + made->dims, sizes),
                             DP_ATTRIBUTE(TENSOR_STRIDES, INT64, 2 + made->dims, strides),
                             DP_ATTRIBUTE(TENSOR_UNIQUE_ID, INT64, 1, &which),
                             DP_ATTRIBUTE(TENSOR_BYTE_ALIGNMENT, INT64, 1, &alignment));
}

static cudnnStatus_t describe_window(graph *made) {
    const int64_t dims = made->dims;
    int64_t stride[DP_AXES], padding[DP_AXES], dilation[DP_AXES];
    for (int dim = 0; dim < dims; dim++) {
        const dp_axis *axis = &made->problem->window.axes[DP_AXES - dims + dim];
        stride[dim] = axis->stride, padding[dim] = axis->padding, dilation[dim] = axis->dilation;
    }
    const cudnnDataType_t compute = type_of(dp_compute_dtype(made->problem->dtype));
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    return DP_CUDNN_DESCRIBE(&made->convolution, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
                             DP_ATTRIBUTE(CONVOLUTION_COMP_TYPE, DATA_TYPE, 1, &compute),
                             DP_ATTRIBUTE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1, &mode),
                             DP_ATTRIBUTE(CONVOLUTION_SPATIAL_DIMS, INT64, 1, &dims),
                             DP_ATTRIBUTE(CONVOLUTION_FILTER_STRIDES, INT64, dims, stride),
                             DP_ATTRIBUTE(CONVOLUTION_PRE_PADDINGS, INT64, dims, padding),
                             DP_ATTRIBUTE(CONVOLUTION_POST_PADDINGS, INT64, dims, padding),
                             DP_ATTRIBUTE(CONVOLUTION_DILATIONS, INT64, dims, dilation));
}

/* Each pass has its own names for the same attributes. */
typedef struct pass_names {
    cudnnBackendDescriptorType_t type;
    cudnnBackendAttributeName_t input, weight, output, window, alpha, beta;
} pass_names;

#define ATTRIBUTE_OF(pass, name) CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##name
#define NAMES_OF(pass, input, weight, output)                                                      \
    ATTRIBUTE_OF(pass, input), ATTRIBUTE_OF(pass, weight), ATTRIBUTE_OF(pass, output),             \
        ATTRIBUTE_OF(pass, CONV_DESC), ATTRIBUTE_OF(pass, ALPHA), ATTRIBUTE_OF(pass, BETA)

static const pass_names passes[] = {
    [DP_OUTPUT_PASS] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                        NAMES_OF(FORWARD, X, W, Y)},
    [DP_INPUT_PASS] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                       NAMES_OF(BWD_DATA, DX, W, DY)},
    [DP_WEIGHT_PASS] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                        NAMES_OF(BWD_FILTER, X, DW, DY)},
};

static cudnnStatus_t describe_operation(graph *made) {
    const pass_names *names = &passes[made->problem->pass];
    const cudnnBackendAttributeType_t descriptor = CUDNN_TYPE_BACKEND_DESCRIPTOR;
    const bool is_double = made->problem->dtype == DP_F64;
    const cudnnBackendAttributeType_t real = is_double ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
    const dp_number one = is_double ? (dp_number){.f64 = 1} : (dp_number){.f32 = 1};
    const dp_number zero = {.i64 = 0};
    return DP_CUDNN_DESCRIBE(&made->operation, names->type,
                             {names->input, descriptor, 1, &made->tensors[DP_CUDNN_INPUT]},
                             {names->weight, descriptor, 1, &made->tensors[DP_CUDNN_WEIGHT]},
                             {names->output, descriptor, 1, &made->tensors[DP_CUDNN_OUTPUT]},
                             {names->window, descriptor, 1, &made->convolution},
                             {names->alpha, real, 1, &one}, {names->beta, real, 1, &zero});
}

static cudnnStatus_t describe_graph(graph *made) {
    cudnnStatus_t status = describe_window(made);
    for (int i = 0; !status && i < DP_CUDNN_TENSORS; i++) status = describe_tensor(made, i);
    if (!status) status = describe_operation(made);
    if (status) return status;
    return DP_CUDNN_DESCRIBE(
        &made->operations, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
        DP_ATTRIBUTE(OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, 1, &made->operation),
        DP_ATTRIBUTE(OPERATIONGRAPH_HANDLE, HANDLE, 1, &made->handle));
}

static bool is_acceptable(dp_descriptor configuration, const dp_cudnn_problem *problem) {
    __attribute__((cleanup(dp_cudnn_destroy))) dp_descriptor engine = NULL;
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count = 0;
    if (dp_cudnn.BackendCreateDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine) ||
        dp_cudnn.BackendGetAttribute(configuration, CUDNN_ATTR_ENGINECFG_ENGINE,
                                     CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine) ||
        dp_cudnn.BackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                     CUDNN_TYPE_NUMERICAL_NOTE, DP_COUNT(notes), &count, notes))
        return false;
    for (int i = 0; i < dp_min_i64(count, DP_COUNT(notes)); i++) {
        const bool is_tf32 =
            notes[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && problem->dtype == DP_F32;
        if (notes[i] == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
            notes[i] == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
            (notes[i] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC &&
             dp_cudnn_is_set_to("deterministic")) ||
            (is_tf32 && !problem->allows_tf32))
            return false;
    }
    return true;
}

static void try_engine(dp_cudnn_plan *plan, const graph *made, dp_descriptor configuration) {
    int64_t count;
    if (!is_acceptable(configuration, made->problem) ||
        DP_CUDNN_DESCRIBE(
            &plan->descriptor, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
            DP_ATTRIBUTE(EXECUTION_PLAN_HANDLE, HANDLE, 1, &made->handle),
            DP_ATTRIBUTE(EXECUTION_PLAN_ENGINE_CONFIG, BACKEND_DESCRIPTOR, 1, &configuration)))
        return;
    if (dp_cudnn.BackendGetAttribute(plan->descriptor, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                     CUDNN_TYPE_INT64, 1, &count, &plan->workspace_bytes) ||
        plan->workspace_bytes >
            FREE_WORKSPACE_BYTES + WORKSPACE_PER_OPERAND_BYTE * made->operand_bytes)
        dp_cudnn_destroy(&plan->descriptor);
}

static void try_heuristic(dp_cudnn_plan *plan, const graph *made, cudnnBackendHeurMode_t mode) {
    __attribute__((cleanup(dp_cudnn_destroy))) dp_descriptor heuristic = NULL;
    if (DP_CUDNN_DESCRIBE(
            &heuristic, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
            DP_ATTRIBUTE(ENGINEHEUR_OPERATION_GRAPH, BACKEND_DESCRIPTOR, 1, &made->operations),
            DP_ATTRIBUTE(ENGINEHEUR_MODE, HEUR_MODE, 1, &mode)))
        return;
    dp_descriptor configurations[MOST_ENGINES] = {0};
    int64_t room = 0, count = 0;
    while (room < MOST_ENGINES && !dp_cudnn.BackendCreateDescriptor(
                                      CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, &configurations[room]))
        room++;
    if (dp_cudnn.BackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                     CUDNN_TYPE_BACKEND_DESCRIPTOR, room, &count, configurations))
        count = 0;
    for (int i = 0; i < room; i++) {
        if (i < count && !plan->descriptor) try_engine(plan, made, configurations[i]);
        dp_cudnn_destroy(&configurations[i]);
    }
}

dp_status dp_cudnn_make_plan(dp_cudnn_plan *plan, cudnnHandle_t handle,
                             const dp_cudnn_problem *problem) {
    __attribute__((cleanup(destroy_graph)))
    graph made = {.handle = handle, .problem = problem, .dims = problem->window.dims == 3 ? 3 : 2};
    *plan = (dp_cudnn_plan){0};
    const cudnnStatus_t status = describe_graph(&made);
    const int category = (int)CUDNN_STATUS_CATEGORY(status);
    /* It refuses some sizes as bad, and others as not supported. */
    if (category == CUDNN_STATUS_BAD_PARAM || category == CUDNN_STATUS_NOT_SUPPORTED) return DP_OK;
    DP_TRY(DP_CUDNN_CHECK(status));
    try_heuristic(plan, &made, CUDNN_HEUR_MODE_A);
    if (!plan->descriptor) try_heuristic(plan, &made, CUDNN_HEUR_MODE_FALLBACK);
    return DP_OK;
}
