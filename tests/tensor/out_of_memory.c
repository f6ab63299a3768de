/* Fails each host allocation in turn. The linker sends the library's allocations here. */
#include "support/samples.h"

#include "my_ops.h"
#include <errno.h>
#include <stdio.h>

void *real_malloc(size_t bytes) __asm__("__real_malloc");
void *real_calloc(size_t count, size_t bytes) __asm__("__real_calloc");
int real_memalign(void **memory, size_t alignment, size_t bytes) __asm__("__real_posix_memalign");
void *wrap_malloc(size_t bytes) __asm__("__wrap_malloc");
void *wrap_calloc(size_t count, size_t bytes) __asm__("__wrap_calloc");
int wrap_memalign(void **memory, size_t alignment, size_t bytes) __asm__("__wrap_posix_memalign");

typedef enum allocation_fault {
    ONCE,
    FOR_GOOD,
    /* A recycled block cannot fail, so here the thread gets no cache: that comes from calloc. */
    ONCE_WITHOUT_CACHE,
} allocation_fault;

/* AddressSanitizer's builds recycle nothing, so there the samples have no need of the last kind. */
#ifdef __SANITIZE_ADDRESS__
#define LAST_FAULT_FOR_SAMPLES FOR_GOOD
#else
#define LAST_FAULT_FOR_SAMPLES ONCE_WITHOUT_CACHE
#endif

static struct fault {
    bool is_armed, has_struck;
    allocation_fault kind;
    int countdown;
} fault;

static bool strikes(void) {
    if (!fault.is_armed) return false;
    const bool now = fault.countdown-- == 0 || (fault.has_struck && fault.kind == FOR_GOOD);
    fault.has_struck |= now;
    return now;
}

void *wrap_malloc(size_t bytes) {
    return strikes() ? NULL : real_malloc(bytes);
}

void *wrap_calloc(size_t count, size_t bytes) {
    if (fault.is_armed && fault.kind == ONCE_WITHOUT_CACHE) return NULL;
    return strikes() ? NULL : real_calloc(count, bytes);
}

int wrap_memalign(void **memory, size_t alignment, size_t bytes) {
    return strikes() ? ENOMEM : real_memalign(memory, alignment, bytes);
}

static void arm(allocation_fault kind, int allocation) {
    assert_ok(dp_empty_cache(dp_cpu()));
    dp_error_clear();
    fault = (struct fault){true, false, kind, allocation};
}

static int sample_failures;

/* A call that writes needs new tensors, and so does a sparse one, which may keep what it has made.
 */
static bool can_be_repeated(const sample_call *call) {
    const dp_op *op = call->sample->op;
    for (int i = 0; i < op->argument_count; i++) {
        const dp_value argument = call->arguments[i];
        if (op->arguments[i].written) return false;
        if (argument.tag == DP_TAG_TENSOR && dp_layout_of(argument.tensor) != DP_STRIDED)
            return false;
    }
    return true;
}

static dp_status try_with_fault(const sample_call *first, dp_tensors expected,
                                allocation_fault kind, int allocation) {
    DP_SCOPE;
    const op_sample *sample = first->sample;
    const sample_call call = can_be_repeated(first) ? *first : make_call(sample, 0);
    arm(kind, allocation);
    const dp_tensors results = run_call(&call);
    fault.is_armed = false;
    if (results.count >= 0 || !fault.has_struck) return compare_results(sample, results, expected);
    sample_failures++;
    if (dp_error_code() == DP_OK) return DP_FAIL(DP_ERROR_MEMORY, "it failed, and set no error");
    const bool names_cause =
        dp_error_code() == DP_ERROR_MEMORY && strstr(dp_error_message(), "memory");
    return names_cause ? DP_OK : dp_error_code();
}

static dp_status fail_each_allocation_of(const op_sample *sample) {
    const sample_call call = make_call(sample, 0);
    const dp_tensors expected = run_call(&call);
    if (expected.count < 0) return dp_error_code();
    const int64_t in_use = bytes_in_use(dp_cpu());
    for (allocation_fault kind = ONCE; kind <= LAST_FAULT_FOR_SAMPLES; kind++) {
        for (int allocation = 0; allocation == 0 || fault.has_struck; allocation++) {
            dp_status status = try_with_fault(&call, expected, kind, allocation);
            if (status == DP_OK && bytes_in_use(dp_cpu()) != in_use)
                status = DP_FAIL(DP_ERROR_MEMORY, "memory has leaked");
            if (status == DP_OK && !dp_set_grad_enabled(true))
                status = DP_FAIL(DP_ERROR_MEMORY, "gradients were left off");
            if (status == DP_OK) continue;
            print_error("At allocation %d, with fault %d:\n", allocation, kind);
            return status;
        }
    }
    return DP_OK;
}

TEST(each_sample_fails_cleanly_or_is_right) {
    check_samples(all_samples(), fail_each_allocation_of);
    assert_true(sample_failures > 0);
}

/* Whole scenes add what no single call has, such as hooks, views that are written, and tables that
 * must be computed anew. Each returns a tensor that depends on all that it did, or NULL. */
typedef dp_tensor *program(void);

/* Has each operator allocate a new table, by a new choice of the modes that fall through. None is
 * on, and the choices follow a Gray code, so one changes at a time. */
static void outdate_tables(void) {
    static dp_registration *fallthroughs[DP_KEY_LAST_USER_MODE - DP_KEY_FIRST_USER_MODE + 1];
    static unsigned count;
    const int mode = __builtin_ctz(++count) % DP_COUNT(fallthroughs);
    dp_registration *before = fallthroughs[mode];
    dp_unregister(before);
    fallthroughs[mode] =
        before ? NULL : dp_register_fallback(DP_KEY_LAST_USER_MODE - mode, NULL, NULL, NULL);
    assert_true(before || fallthroughs[mode]);
}

static dp_tensor *run_with_fault(program *run, allocation_fault kind, int allocation) {
    if (kind != ONCE_WITHOUT_CACHE) outdate_tables();
    arm(kind, allocation);
    dp_tensor *result = run();
    fault.is_armed = false;
    return result;
}

static void fail_each_allocation(program *run) {
    const dp_tensor *expected = run();
    assert_ok(expected);
    const int64_t in_use = bytes_in_use(dp_cpu());
    for (allocation_fault kind = ONCE; kind <= ONCE_WITHOUT_CACHE; kind++) {
        int failures = 0;
        for (int allocation = 0; allocation == 0 || fault.has_struck; allocation++) {
            checking("allocation %d, fault %d", allocation, kind);
            const dp_scope scope = dp_scope_begin();
            const dp_tensor *result = run_with_fault(run, kind, allocation);
            failures += !result;
            if (result || !fault.has_struck) assert_same(result, expected);
            else assert_error(DP_ERROR_MEMORY, "memory");
            dp_scope_end(scope);
            assert_int_equal(bytes_in_use(dp_cpu()), in_use);
            assert_true(dp_grad_enabled());
        }
        assert_true(failures > 10);
    }
}

static dp_tensor *numbers(dp_ints sizes) {
    static float data[400];
    for (int i = 0; i < DP_COUNT(data); i++) data[i] = (float)(i * 37 % 19 - 9) / 16;
    return dp_from_data(data, DP_F32, sizes);
}

static dp_tensor *training_step(void) {
    dp_tensor *w1 = dp_require_grad(numbers(DP_INTS(20, 16)));
    dp_tensor *b1 = dp_require_grad(dp_zeros(DP_INTS(20)));
    dp_tensor *w2 = dp_require_grad(numbers(DP_INTS(3, 20)));
    dp_tensor *labels = dp_from_data((uint8_t[]){0, 2, 1, 1}, DP_U8, DP_INTS(4));
    for (int batch = 0; batch < 2; batch++) {
        DP_SCOPE;
        dp_tensor *hidden = dp_relu(dp_linear(numbers(DP_INTS(4, 16)), w1, b1));
        dp_tensor *loss = dp_cross_entropy_loss(dp_linear(hidden, w2, DP_NONE), labels);
        double value;
        if (dp_item(loss, &value) != DP_OK || dp_backward(loss) != DP_OK) return NULL;
    }
    DP_NO_GRAD;
    dp_tensor *const parameters[] = {w1, b1, w2};
    FOR_EACH(each, parameters) {
        if (!dp_sub_ex_(*each, dp_grad(*each), dp_float(0.5))) return NULL;
    }
    return dp_linear(dp_linear(numbers(DP_INTS(1, 16)), w1, b1), w2, DP_NONE);
}

static const dp_tensor *negate(const dp_tensor *grad, DP_UNUSED void *context) {
    return dp_neg(grad);
}

static dp_tensor *second_derivative(void) {
    dp_tensor *x = dp_require_grad(numbers(DP_INTS(2, 4))), *base = dp_exp(x);
    if (dp_add_hook(base, negate, NULL, NULL) != DP_OK) return NULL;
    const dp_tensors parts = dp_split(dp_cat(DP_TENSORS(base, dp_gelu(x)), 0), 2, 1);
    if (parts.count < 0) return NULL;
    const dp_tensor *windows =
        dp_as_strided(dp_mul(parts.tensors[0], parts.tensors[1]), DP_INTS(3, 3), DP_INTS(1, 1));
    return dp_gradient_of(dp_sum(dp_gradient_of(dp_sum(dp_sin(windows)), x, DP_CREATE_GRAPH)), x,
                          0);
}

TEST(a_second_derivative_fails_cleanly_or_is_right) {
    fail_each_allocation(second_derivative);
}

TEST(a_training_step_fails_cleanly_or_is_right) {
    fail_each_allocation(training_step);
}

static dp_tensor *writes_through_views(void) {
    dp_tensor *x = dp_require_grad(numbers(DP_INTS(10, 10))), *y = dp_clone(x);
    dp_tensor *row = dp_select(y, 0, 1), *column = dp_slice(y, 1, dp_int(2), dp_int(3));
    if (!dp_mul_(column, dp_narrow(x, 1, 0, 1)) || !dp_tanh_(dp_select(y, 0, 4))) return NULL;
    dp_tensor *loss = dp_add(dp_mean(dp_mul(dp_gt_scalar_(dp_clone(x), dp_int(0)), row)),
                             dp_sum(dp_to(dp_reshape(dp_t(y), DP_INTS(-1)), as(DP_F64))));
    return dp_backward(loss) == DP_OK ? dp_grad(x) : NULL;
}

TEST(writes_through_views_fail_cleanly_or_are_right) {
    fail_each_allocation(writes_through_views);
}

static dp_tensor *detours_through_copies(void) {
    dp_tensor *x = dp_to(numbers(DP_INTS(2, 10, 10)), as(DP_F16)), *matrix = dp_select(x, 0, 0);
    dp_tensor *out = dp_empty_ex(DP_INTS(0), as(DP_F64), DP_ANY_FORMAT);
    if (!dp_addmm_(matrix, matrix, dp_select(x, 0, 1)) || !dp_copy_(matrix, dp_t(matrix)) ||
        !dp_add_out(out, dp_log_softmax(x, 0), dp_argmax_ex(x, dp_int(0), false)))
        return NULL;
    dp_tensor *target = dp_zeros_ex(DP_INTS(2, 10), as(DP_I64));
    return dp_add(dp_cross_entropy_loss_ex(out, target, DP_NONE, DP_REDUCTION_MEAN, -100, 0.1),
                  dp_cross_entropy_loss_ex(out, out, DP_NONE, DP_REDUCTION_NONE, -100, 0.1));
}

TEST(conversions_and_overlaps_fail_cleanly_or_are_right) {
    fail_each_allocation(detours_through_copies);
}

/* The gradient for `x` of the sum of the squares of `y`. */
static dp_tensor *slope(const dp_tensor *y, const dp_tensor *x, unsigned flags) {
    return dp_gradient_of(dp_sum(dp_mul(y, y)), x, flags);
}

static dp_tensor *rowwise_entry(void) {
    dp_tensor *x = dp_require_grad(numbers(DP_INTS(20, 20)));
    dp_tensor *weight = dp_require_grad(dp_to(numbers(DP_INTS(20)), as(DP_BF16)));
    dp_tensor *h = dp_clone(x);
    const dp_tensor *y = my_add_norm_(h, dp_t(h), weight);
    const dp_tensor *fused = slope(y, weight, DP_RETAIN_GRAPH);
    return dp_add(fused, slope(slope(y, x, DP_CREATE_GRAPH), x, 0));
}

TEST(a_rowwise_entry_fails_cleanly_or_is_right) {
    fail_each_allocation(rowwise_entry);
}

static dp_tensor *lookups(void) {
    dp_manual_seed(1);
    dp_tensor *table = dp_require_grad(dp_to(numbers(DP_INTS(6, 4)), as(DP_BF16)));
    const dp_tensor *rows = dp_to(dp_randperm(4), as(DP_I32));
    const dp_tensor *places = dp_randint(0, 4, DP_INTS(3, 2));
    dp_tensor *y = dp_embedding_ex(table, rows, 1, true, false);
    y = dp_index_add(dp_tril(y), 1, rows, dp_index_select(table, 0, rows));
    y = dp_scatter_add(dp_scatter(y, 0, places, dp_eye_ex(4, as(DP_BF16))), 1, places,
                       dp_gather(y, 1, places));
    return dp_add(slope(dp_dropout(y, 0.25, true), table, 0), dp_sum(dp_nonzero(places)));
}

TEST(lookups_fail_cleanly_or_are_right) {
    fail_each_allocation(lookups);
}

static dp_tensor *reductions(void) {
    dp_tensor *x = dp_require_grad(numbers(DP_INTS(3, 4)));
    const dp_tensor *columns = dp_t(dp_flip(dp_repeat(x, DP_INTS(1, 2)), DP_INTS(0, 1)));
    const dp_tensor *border = dp_constant_pad_nd(dp_cumsum(columns, 0), DP_INTS(1, -1));
    const dp_tensor *y =
        dp_stack(DP_TENSORS(dp_prod_dim(columns, 1), dp_logsumexp(border, DP_INTS(1)),
                            dp_amax(border, DP_INTS(1)), dp_min_dim(columns, 1).values),
                 0);
    y = dp_mul(dp_topk(dp_sort(y).values, 2).values, dp_add(dp_var(x), dp_max(dp_diagonal(x))));
    return slope(y, x, 0);
}

TEST(reductions_and_rearrangements_fail_cleanly_or_are_right) {
    fail_each_allocation(reductions);
}

static dp_tensor *transformer_block(unsigned flags) {
    dp_tensor *x = dp_require_grad(dp_to(numbers(DP_INTS(2, 3, 4)), as(DP_F16)));
    const dp_tensor *weight = dp_select(dp_select(x, 0, 0), 0, 1);
    const dp_tensor *query = dp_layer_norm(x, DP_INTS(4), weight, weight);
    const dp_tensor *key = dp_narrow(dp_rms_norm(x, DP_INTS(4), weight), 0, 0, 1);
    const dp_tensor *mask = dp_tril(dp_ones_ex(DP_INTS(3, 3), as(DP_BOOL)));
    const dp_tensor *y =
        dp_scaled_dot_product_attention_ex(query, key, key, mask, 0, false, DP_ABSENT, true);
    y = dp_softmax(dp_matmul(dp_transpose(y, 1, 2), x), 1);
    return slope(dp_mse_loss(dp_matmul(y, weight), weight), x, flags);
}

static dp_tensor *fused_and_recorded_backward(void) {
    const dp_tensor *fused = transformer_block(0);
    return dp_add(fused, dp_detach(transformer_block(DP_CREATE_GRAPH)));
}

TEST(a_transformer_block_fails_cleanly_or_is_right) {
    fail_each_allocation(fused_and_recorded_backward);
}

static dp_tensor *sparse_products(void) {
    dp_tensor *indices = dp_from_data((int64_t[]){2, 0, 2, 1, 1, 1}, DP_I64, DP_INTS(2, 3));
    dp_tensor *sparse = dp_sparse_coo_tensor(indices, numbers(DP_INTS(3)), DP_INTS(3, 3));
    sparse = dp_add(dp_coalesce(dp_t(sparse)), dp_to_sparse(numbers(DP_INTS(3, 3))));
    dp_tensor *x = dp_require_grad(numbers(DP_INTS(3, 3)));
    DP_AUTOCAST(DP_CPU, DP_BF16);
    return slope(dp_addmm(x, dp_mm(sparse, x), dp_mul(sparse, numbers(DP_INTS(3)))), x, 0);
}

TEST(sparse_products_under_autocast_fail_cleanly_or_are_right) {
    fail_each_allocation(sparse_products);
}

TEST(a_file_of_operators_fails_cleanly_or_applies) {
    FILE *file = tmpfile();
    assert_non_null(file);
    fputs("- &first {func: 'scarce::f(Tensor x, str a=\"b\", int[] c=[1]) -> ()', doc: text}\n"
          "- {<<: *first, func: scarce::g(Tensor x) -> Tensor, dispatch: {CPU: neg_cpu}}\n"
          "- {func: aten::reciprocal, dispatch: {Meta: neg_meta}}\n",
          file);
    fflush(file);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fileno(file));
    if (dp_load_ops("absent.yaml") == DP_ERROR_UNSUPPORTED) skip_because(dp_error_message());

    int failures = 0;
    for (dp_status status = DP_ERROR_MEMORY; status != DP_OK; failures += status != DP_OK) {
        checking("allocation %d", failures);
        fault = (struct fault){true, false, ONCE, failures};
        status = dp_load_ops(path);
        fault.is_armed = false;
        if (status != DP_OK) assert_error(DP_ERROR_MEMORY, "memory");
        assert_int_equal(dp_find("scarce::f") != NULL, status == DP_OK);
        assert_int_equal(dp_find("aten::reciprocal")->registrations != NULL, status == DP_OK);
    }
    fclose(file);
    assert_true(failures > 50);
}

static dp_status double_it(DP_UNUSED const dp_op *op, DP_UNUSED dp_context context,
                           const dp_value *arguments, dp_value *results) {
    *results = dp_tensor_value(dp_add(arguments->tensor, arguments->tensor));
    return dp_status_of(results->tensor);
}

/* What an earlier attempt has defined stays. */
static dp_tensor *define_register_and_call(void) {
    static const dp_op *op;
    dp_key mode;
    if (!op) op = dp_define("scarce::twice(Tensor x, str a='b', int[] c=[1]) -> Tensor");
    if (!op || dp_claim_mode("Scarce", &mode) != DP_OK) return NULL;
    dp_registration *kernel = dp_register_boxed(op, DP_KEY_CPU, "twice", double_it, NULL);
    WITH(kernel);
    dp_registration *fallback = dp_register_fallback(mode, "passing", dp_call_beneath, NULL);
    WITH(fallback);
    if (!kernel || !fallback) return NULL;
    DP_INCLUDE_KEYS(DP_KEY_BIT(mode));
    const dp_value argument = dp_tensor_value(dp_ones(DP_INTS(1)));
    dp_value result;
    return dp_call(op, &argument, 1, &result, 1) == DP_OK ? result.tensor : NULL;
}

TEST(a_registration_fails_cleanly_or_applies) {
    const dp_tensor *result = NULL;
    int failures = 0;
    for (; !result || fault.has_struck; failures++) {
        checking("allocation %d", failures);
        result = run_with_fault(define_register_and_call, ONCE, failures);
        if (result) assert_tensor(result, "[2]");
        else assert_error(DP_ERROR_MEMORY, "memory");
    }
    assert_true(failures > 10);
}

TEST(more_than_the_machine_has_is_refused_without_asking) {
    assert_null(dp_empty(DP_INTS(-1))); /* so that there is room for a message */
    dp_free(dp_alloc(1), 1);            /* and a cache */
    fault = (struct fault){true, false, ONCE, 0};
    const void *vast = dp_alloc((size_t)1 << 46);
    fault.is_armed = false;
    assert_null(vast);
    assert_error(DP_ERROR_MEMORY, "cannot allocate 70368744177664 bytes");
    assert_false(fault.has_struck);
}

static void *fail_with_no_memory_at_all(void *is_reported) {
    fault = (struct fault){true, false, FOR_GOOD, 0};
    const bool failed = !dp_ones(DP_INTS(1)) && dp_error_code() == DP_ERROR_MEMORY;
    fault.is_armed = false;
    *(bool *)is_reported = failed && strstr(dp_error_message(), "no memory");
    return NULL;
}

TEST(a_failure_is_reported_even_with_no_memory_for_its_message) {
    bool is_reported = false;
    run_on_thread(fail_with_no_memory_at_all, &is_reported, 0);
    assert_true(is_reported);
}
