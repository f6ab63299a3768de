/* Running samples, and comparing their results. */
#include "support/samples.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_TENSORS = 32 };

typedef struct tensor_array {
    const dp_tensor *items[MOST_TENSORS];
    int count;
} tensor_array;

static dp_status append(tensor_array *array, const dp_tensor *tensor) {
    DP_TRY(dp_status_of(tensor));
    if (array->count == MOST_TENSORS)
        return DP_FAIL(DP_ERROR_ARGUMENT, "a sample has at most %d results", MOST_TENSORS);
    array->items[array->count++] = tensor;
    return DP_OK;
}

static dp_tensors list_of(const tensor_array *array) {
    return dp_tensor_list(array->items, array->count);
}

/* The operator gets a new tensor over the same elements, so that the call's own tensor keeps its
 * shape and gains no history. For backward that is a leaf, or a copy of one if it is written. */
static const dp_tensor *pass_tensor(const dp_tensor *tensor, bool is_written,
                                    tensor_array *leaves) {
    if (tensor == DP_NONE) return tensor;
    dp_tensor *alias = dp_new_detached(tensor);
    if (!leaves || !dp_is_floating(dp_dtype_of(tensor)) || dp_layout_of(tensor) != DP_STRIDED)
        return alias;
    if (append(leaves, dp_require_grad(alias)) != DP_OK) return NULL;
    return is_written ? dp_clone(alias) : alias;
}

static dp_status pass_argument(dp_value *argument, bool is_written, tensor_array *leaves) {
    const dp_tensors given = dp_tensors_in(argument);
    if (given.count == 0) return DP_OK;
    const dp_tensor **passed = dp_scratch(given.count, sizeof(dp_tensor *));
    DP_TRY(dp_status_of(passed));
    for (int i = 0; i < given.count; i++)
        DP_TRY(dp_status_of(passed[i] = pass_tensor(given.tensors[i], is_written, leaves)));
    *argument =
        dp_is_list(*argument) ? dp_tensor_list(passed, given.count) : dp_tensor_value(*passed);
    return DP_OK;
}

static dp_status append_result(tensor_array *results, const dp_value *result) {
    if (DP_TAG_BIT(result->tag) & DP_SCALAR_TAGS)
        return append(results, dp_scalar_tensor_ex(*result, (dp_options){.dtype = DP_F64}));
    const dp_tensors tensors = dp_tensors_in(result);
    for (int i = 0; i < tensors.count; i++) DP_TRY(append(results, tensors.tensors[i]));
    return DP_OK;
}

/* Each result is its own gradient, so backward reads elements that differ with the seed. */
static dp_status append_gradients(tensor_array *results, const tensor_array *leaves) {
    tensor_array roots = {0}, root_grads = {0};
    for (int i = 0; i < results->count; i++) {
        if (!dp_requires_grad(results->items[i])) continue;
        DP_TRY(append(&roots, results->items[i]));
        DP_TRY(append(&root_grads, dp_new_detached(results->items[i])));
    }
    if (roots.count == 0) return DP_OK;
    dp_tensor *gradients[MOST_TENSORS];
    DP_TRY(dp_gradients(list_of(&roots), list_of(&root_grads), list_of(leaves), DP_ALLOW_UNUSED,
                        gradients));
    for (int i = 0; i < leaves->count; i++)
        if (gradients[i] != DP_NONE) DP_TRY(append(results, gradients[i]));
    return DP_OK;
}

static dp_status run(const sample_call *call, tensor_array *results) {
    const dp_op *op = call->sample->op;
    const bool has_backward = call->sample->has_backward;
    dp_value arguments[DP_MAX_ARGUMENTS], boxed[DP_MAX_RESULTS];
    tensor_array leaves = {0};
    for (int i = 0; i < op->argument_count; i++) {
        arguments[i] = call->arguments[i];
        const bool is_leaf = has_backward && !call->is_constant[i];
        DP_TRY(pass_argument(&arguments[i], op->arguments[i].written, is_leaf ? &leaves : NULL));
    }
    dp_manual_seed(1);
    DP_TRY(dp_call(op, arguments, op->argument_count, boxed, op->result_count));
    for (int i = 0; i < op->result_count; i++) DP_TRY(append_result(results, &boxed[i]));
    return has_backward ? append_gradients(results, &leaves) : DP_OK;
}

dp_tensors run_call(const sample_call *call) {
    tensor_array results = {0};
    return run(call, &results) == DP_OK ? dp_new_list(list_of(&results)) : dp_tensor_list(NULL, -1);
}

static const dp_tensor *dense_on_cpu(const dp_tensor *tensor) {
    return dp_contiguous(dp_to_dense(dp_to(tensor, (dp_options){.device = dp_cpu()})));
}

static dp_status compare_elements(int index, const dp_tensor *actual, const dp_tensor *expected) {
    DP_SCOPE;
    DP_NO_GRAD;
    DP_TRY(dp_status_of(actual = dense_on_cpu(actual)));
    DP_TRY(dp_status_of(expected = dense_on_cpu(expected)));
    const dp_dtype dtype = dp_dtype_of(expected);
    const int size = dp_dtype_size(dtype);
    const int64_t count = dp_numel(expected);
    const char *found = dp_data(actual), *wanted = dp_data(expected);
    if (count == 0 || memcmp(found, wanted, count * size) == 0) return DP_OK;
    int64_t element = 0;
    for (; memcmp(found, wanted, size) == 0; found += size, wanted += size) element++;
    return DP_FAIL(DP_ERROR_ARGUMENT, "element %" PRId64 " of result %d is %.9g, not %.9g", element,
                   index, dp_load_real(found, dtype), dp_load_real(wanted, dtype));
}

dp_status compare_results(const op_sample *sample, dp_tensors actual, dp_tensors expected) {
    if (actual.count < 0 || expected.count < 0) return dp_error_code();
    if (actual.count != expected.count)
        return DP_FAIL(DP_ERROR_ARGUMENT, "there are %d results, not %d", actual.count,
                       expected.count);
    for (int i = 0; i < actual.count; i++) {
        const dp_tensor *found = actual.tensors[i], *wanted = expected.tensors[i];
        if (dp_dtype_of(found) != dp_dtype_of(wanted) ||
            !dp_same_ints(dp_sizes(found), dp_sizes(wanted)))
            return DP_FAIL(DP_ERROR_SHAPE, "result %d is %s of shape %s, not %s of shape %s", i,
                           dp_dtype_name(dp_dtype_of(found)), DP_SHAPE(found),
                           dp_dtype_name(dp_dtype_of(wanted)), DP_SHAPE(wanted));
        if (!sample->uninitialized) DP_TRY(compare_elements(i, found, wanted));
    }
    return DP_OK;
}

const char *describe_sample(const op_sample *sample) {
    static char text[512];
    snprintf(text, sizeof text, "%s:%d: %s(%s)%s", sample->file, sample->line, sample->op->name,
             sample->arguments, sample->has_backward ? " and its backward" : "");
    return text;
}

void check_samples(const sample_table *table, sample_check *check) {
    const char *wanted = getenv("DISPATCH_SAMPLES");
    int checked = 0, failed = 0;
    for (const op_sample *each = table->samples; each < table->samples + table->count; each++) {
        if (wanted && !strstr(describe_sample(each), wanted)) continue;
        DP_SCOPE;
        checking("%s", describe_sample(each));
        checked++;
        if (check(each) == DP_OK) continue;
        failed++;
        print_error("%s: %s\n", describe_sample(each), dp_error_message());
    }
    if (wanted && checked == 0) skip_because("no sample matches DISPATCH_SAMPLES");
    print_message("%d of %d samples were checked\n", checked, table->count);
    checking("the samples");
    if (failed || !checked) fail_at(HERE, "%d of %d samples failed", failed, checked);
}
