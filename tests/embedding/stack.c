/* No call takes more than 32 KiB of stack. Each runs on a painted one,
 * and the paint that is gone afterwards says how deep it went. */
#include "images.h"
#include "support/libc.h"
#include "support/samples.h"
#include "support/tools.h"

#include <stdio.h>
#include <ucontext.h>

enum { MOST_BYTES = 32 << 10, STACK_BYTES = 192 << 10, PAINT = 0xa5 };

static struct {
    int64_t bytes;
    char call[200];
} deepest;

static void begin(void) {
    if (device.type != DP_CPU) skip_because("what a GPU's driver takes is its own affair");
    need_ucontext();
    need_plain_process("the limit is for the library as it is released");
    assert_ok(dp_set_num_threads(1)); /* so that no worker takes the deepest piece */
    deepest.bytes = 0;
}

static void measure(void (*body)(void), const char *call) {
    static _Alignas(64) uint8_t stack[STACK_BYTES], paint[STACK_BYTES];
    static int64_t untouched;
    static ucontext_t host, fiber;
    if (!*paint) memset(paint, PAINT, sizeof paint);
    memset(stack + untouched, PAINT, sizeof stack - untouched);
    assert_int_equal(getcontext(&fiber), 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &host;
    makecontext(&fiber, body, 0);
    assert_int_equal(swapcontext(&host, &fiber), 0);

    for (untouched = 0; memcmp(stack + untouched, paint, 256) == 0;) untouched += 256;
    if (STACK_BYTES - untouched <= deepest.bytes) return;
    deepest.bytes = STACK_BYTES - untouched;
    snprintf(deepest.call, sizeof deepest.call, "%s", call);
}

static void end(void) {
    print_message("%d bytes at the most, in %s\n", (int)deepest.bytes, deepest.call);
    assert_in_range(deepest.bytes, 1024, MOST_BYTES);
}

/* What the tensors of a call are like. */
typedef struct call_layout {
    dp_dtype dtype;
    arrangement first, others;
    int ndim;
    int64_t side;
    bool others_are_vectors;
} call_layout;

static dp_tensor *tensor_for(const dp_op *op, int index, const call_layout *like) {
    const dp_parameter *parameter = &op->arguments[index];
    const char *name = parameter->name;
    const int64_t sizes[] = {2, like->side, like->side}, image[] = {2, like->side, 3, 3, 3};
    const bool is_buffer = strstr(name, "running");
    const bool is_vector = like->others_are_vectors && index > 0 &&
                           (is_buffer || !parameter->written) && !strstr(name, "mat") &&
                           strcmp(name, "source") != 0;
    const int ndim = is_vector ? 1 : like->ndim;
    const bool is_index = strstr(name, "ind") || (strcmp(name, "target") == 0 && is_vector);
    const bool is_mask = strstr(name, "mask") || strstr(name, "condition");
    const dp_dtype dtype = is_index ? DP_I64 : is_mask ? DP_BOOL : like->dtype;
    if (parameter->keyword && parameter->written) return filled(dtype, DP_INTS(0), 0);
    const dp_ints shape = image_dims_of(op) && !is_vector
                              ? dp_int_list(image, 2 + image_dims_of(op))
                              : dp_int_list(sizes + 3 - ndim, ndim);
    dp_tensor *made = arranged(filled(dtype, shape, 1), index == 0 ? like->first : like->others);
    const bool is_leaf = dp_is_floating(dtype) && !parameter->written && !is_buffer &&
                         !op->arguments[op->argument_count - 1].written;
    return is_leaf ? dp_require_grad(made) : made;
}

static dp_value argument_for(const dp_op *op, int index, const call_layout *like) {
    const dp_parameter *parameter = &op->arguments[index];
    const unsigned tags = parameter->tags;
    if (tags & DP_TAG_BIT(DP_TAG_TENSOR)) return dp_tensor_value(tensor_for(op, index, like));
    if (tags & DP_TAG_BIT(DP_TAG_TENSORS)) {
        const dp_tensor **list = dp_scratch(2, sizeof(dp_tensor *));
        for (int i = 0; i < 2; i++) list[i] = tensor_for(op, index, like);
        return dp_tensor_list(list, 2);
    }
    if (tags & DP_TAG_BIT(DP_TAG_INTS) && image_dims_of(op)) {
        static const int64_t twos[DP_MAX_DIMS] = {2, 2, 2, 2, 2, 2, 2, 2};
        if (parameter->has_default) return DP_DEFAULT;
        return dp_int_list(twos, parameter->repeat ? parameter->repeat : image_dims_of(op));
    }
    /* The two layouts between them reduce along each end of a tensor. */
    const int64_t dim = like->others_are_vectors ? like->ndim - 1 : 0;
    if (tags & DP_TAG_BIT(DP_TAG_INTS) && (!parameter->has_default || parameter->repeat)) {
        int64_t *ints = dp_scratch(2, sizeof *ints);
        const bool is_dim = strstr(parameter->name, "dim");
        ints[0] = ints[1] = is_dim ? dim : like->side;
        return dp_int_list(ints, is_dim || like->others_are_vectors ? 1 : 2);
    }
    if (tags & DP_TAG_BIT(DP_TAG_INT) && strcmp(parameter->name, "dim") == 0) return dp_int(dim);
    if (tags & DP_TAG_BIT(DP_TAG_INT) && strcmp(parameter->name, "low") == 0) return dp_int(0);
    if (parameter->has_default) return DP_DEFAULT;
    const bool wants_integer = tags & DP_TAG_BIT(DP_TAG_INT) && !dp_is_floating(like->dtype);
    if (tags & DP_TAG_BIT(DP_TAG_FLOAT) && !wants_integer) return dp_float(0.5);
    if (tags & DP_TAG_BIT(DP_TAG_INT)) return dp_int(1);
    if (tags & DP_TAG_BIT(DP_TAG_BOOL)) return dp_bool(true);
    if (tags & DP_TAG_BIT(DP_TAG_DTYPE)) return dp_tagged(DP_TAG_DTYPE, like->dtype);
    return DP_ABSENT;
}

static struct {
    const dp_op *op;
    dp_value arguments[DP_MAX_ARGUMENTS], results[DP_MAX_RESULTS];
    dp_status status;
    int backward_count;
} call;

static void call_and_run_backward(void) {
    const dp_op *op = call.op;
    call.status = dp_call(op, call.arguments, op->argument_count, call.results, op->result_count);
    if (call.status != DP_OK || op->result_count == 0) return;
    const dp_tensors results = dp_tensors_in(&call.results[0]);
    if (results.count > 0 && results.tensors[0] != DP_NONE && dp_requires_grad(results.tensors[0]))
        call.backward_count += dp_backward(dp_sum(results.tensors[0])) == DP_OK;
}

static bool measure_call(const dp_op *op, const call_layout *like) {
    DP_SCOPE;
    call.op = op;
    for (int i = 0; i < op->argument_count; i++) call.arguments[i] = argument_for(op, i, like);
    char text[200];
    snprintf(text, sizeof text, "%s of %s, %s with %s, side %d", op->name,
             dp_dtype_name(like->dtype), arrangement_name(like->first),
             arrangement_name(like->others), (int)like->side);
    measure(call_and_run_backward, text);
    return call.status == DP_OK;
}

/* Arguments made from the schemas vary the dtypes and layouts, but some operators refuse them. */
static void measure_every_layout(void) {
    static const call_layout layouts[] = {
        {DP_F32, ROW_MAJOR, ROW_MAJOR, 2, 1, false},
        {DP_F32, ROW_MAJOR, EVERY_OTHER, 1, 40, false},
        {DP_F32, ROW_MAJOR, ROW_MAJOR, 2, 4, false},
        {DP_F32, ROW_MAJOR, COLUMN_MAJOR, 2, 40, false},
        {DP_F32, EVERY_OTHER, PADDED_ROWS, 3, 40, false},
        {DP_F64, COLUMN_MAJOR, ROW_MAJOR, 2, 40, false},
        {DP_F16, ROW_MAJOR, COLUMN_MAJOR, 2, 96, false},
        {DP_F16, EVERY_OTHER, COLUMN_MAJOR, 3, 12, false},
        {DP_BF16, COLUMN_MAJOR, EVERY_OTHER, 2, 9, false},
        {DP_I16, EVERY_OTHER, COLUMN_MAJOR, 2, 24, false},
        {DP_BOOL, ROW_MAJOR, COLUMN_MAJOR, 2, 24, false},
    };
    int operators = 0, reached = 0;
    call.backward_count = 0;
    for (const dp_op *op; (op = dp_op_at(operators)); operators++) {
        bool has_run = false;
        FOR_EACH(each, layouts) {
            call_layout like = *each;
            has_run |= measure_call(op, &like);
            like.others_are_vectors = true;
            has_run |= measure_call(op, &like);
        }
        reached += has_run;
    }
    checking("how many get past their checks: %d of %d", reached, operators);
    assert_true(reached > operators * 0.9);
    assert_true(call.backward_count > operators);
}

static sample_call sampled;

static void run_sampled(void) {
    call.status = run_call(&sampled).count < 0 ? dp_error_code() : DP_OK;
}

static dp_status measure_sample(const op_sample *sample) {
    sampled = make_call(sample, 0);
    measure(run_sampled, describe_sample(sample));
    return call.status;
}

static void measure_every_operator(void) {
    check_samples(all_samples(), measure_sample);
    measure_every_layout();
}

TEST(every_operator_and_its_backward) {
    begin();
    measure_every_operator();
    end();
}

static void trace_and_profile(void) {
    use_tools();
    assert_ok(dp_set_trace_file("/dev/null"));
    assert_ok(dp_set_trace(2));
    assert_ok(dp_profile_start(0));
}

TEST(the_same_under_the_trace_and_the_profiler) {
    begin();
    trace_and_profile();
    measure_every_operator();
    end();
}

/* Each check is a kernel above every operator that is under way. */
TEST(the_same_under_every_check_too) {
    begin();
    trace_and_profile();
    assert_ok(dp_set_checks(DP_CHECK_NAN | DP_CHECK_CPU | DP_CHECK_SYNC | DP_CHECK_LEAKS));
    measure_every_operator();
    end();
}

static void check_an_operator(void) {
    const dp_value arguments[] = {dp_tensor_value(leaf("[[1, 2], [3, 4]]")),
                                  dp_tensor_value(leaf("[[5, 6]]"))};
    assert_ok(dp_opcheck(dp_find("aten::linear"), arguments, DP_COUNT(arguments)));
}

TEST(the_check_of_an_operator) {
    begin();
    if (dp_device_count(DP_CUDA) > 0) skip_because("it would call the GPU's driver too");
    measure(check_an_operator, "dp_opcheck");
    end();
}

static const dp_tensor *a, *b;

static void multiply_both_ways(void) {
    assert_ok(dp_backward(dp_sum(dp_matmul(a, b))));
}

TEST(products_of_every_kind) {
    static const int64_t shapes[][3] = {{1, 700, 300},  {300, 700, 1},   {4, 4, 4},
                                        {20, 64, 16},   {100, 300, 200}, {200, 200, 200},
                                        {410, 530, 550}};
    need_own_gemm();
    begin();
    FOR_EACH(dtype, floating_dtypes) FOR_EACH(how, arrangements) FOR_EACH(shape, shapes) {
        DP_SCOPE;
        a = dp_require_grad(filled(*dtype, DP_INTS((*shape)[0], (*shape)[1]), 1));
        b = dp_require_grad(arranged(filled(*dtype, DP_INTS((*shape)[1], (*shape)[2]), 1), *how));
        measure(multiply_both_ways, dp_dtype_name(*dtype));
    }
    end();
}

static void run_a_model(void) {
    DP_AUTOCAST(DP_CPU, DP_BF16);
    dp_tensor *x = dp_layer_norm(dp_linear(a, b, DP_NONE), DP_INTS(96), DP_NONE, DP_NONE);
    dp_tensor *heads = dp_transpose(dp_view(x, DP_INTS(1, 96, 4, 24)), 1, 2);
    x = dp_reshape(dp_scaled_dot_product_attention(heads, heads, heads), DP_INTS(96, 96));
    dp_tensor *loss = dp_cross_entropy_loss(dp_gelu(x), filled(DP_I64, DP_INTS(96), 1));
    assert_ok(dp_backward(dp_sum(dp_gradient_of(loss, b, DP_CREATE_GRAPH))));
}

TEST(composites_under_autocast_and_their_second_derivatives) {
    begin();
    a = ones(96, 96);
    b = dp_require_grad(ones(96, 96));
    measure(run_a_model, "a model");
    end();
}

static void write_and_read_files(void) {
    const char *path = scratch_file();
    assert_ok(dp_write_dot(dp_neg(b), path));
    assert_ok(dp_safetensors_save(path, WORDS("a"), DP_TENSORS(a), NULL, 0));
    dp_safetensors *file = dp_safetensors_load(path, 0);
    assert_ok(file);
    dp_safetensors_destroy(file);
}

static void load_operators(void) {
    assert_fails(dp_load_ops(scratch_file()), DP_ERROR_FILE, "did you mean 'CUDA'");
}

TEST(files) {
    begin();
    use_tools();
    if (!dp_safetensors_load("absent", 0) && dp_error_code() == DP_ERROR_UNSUPPORTED)
        skip_because(dp_error_message());
    if (dp_load_ops("absent") == DP_ERROR_UNSUPPORTED) skip_because(dp_error_message());
    a = dp_t(filled(DP_F16, DP_INTS(4096, 4200), 1)); /* which is saved in parts */
    b = leaf("[1]");
    measure(write_and_read_files, "dot and safetensors");
    FILE *file = fopen(scratch_file(), "w");
    assert_non_null(file);
    fputs("- {func: 'deep::f(Tensor x, int[] y=[1]) -> Tensor', dispatch: {Cuda: f}}\n", file);
    assert_int_equal(fclose(file), 0);
    measure(load_operators, "dp_load_ops");
    end();
}
