/* dp_gradcheck: the Jacobian a row at a time by backward, against its columns by differences. */
#include "opcheck/sample.h"

#include "base/error.h"
#include <math.h>

enum { MOST_DERIVATIVES = 1 << 24 };

typedef struct precision {
    double step, atol, rtol;
} precision;

/* IN_FLOAT64 has the defaults of torch.autograd.gradcheck. IN_FLOAT32 has a step near the cube root
 * of epsilon, where the errors of rounding and of curvature are alike. */
static const precision IN_FLOAT64 = {1e-6, 1e-5, 1e-3}, IN_FLOAT32 = {0x1p-8, 1e-3, 1e-2};

typedef struct jacobian {
    const dp_sample *sample;
    dp_named_tensors inputs, outputs;          /* of the call that was recorded */
    dp_tensor *leaves[DP_MOST_SAMPLE_TENSORS]; /* of each input; NULL if it stays fixed */
    bool has_rows[DP_MOST_SAMPLE_TENSORS];     /* each output */
    int64_t rows, columns;
    double *derivatives; /* by backward, in row-major order */
    precision allowed;
} jacobian;

/* Zeros that the scope owns. */
static double *new_doubles(int64_t count) {
    dp_tensor *tensor = dp_new_tensor(DP_INTS(dp_max_i64(count, 1)), DP_F64, dp_cpu());
    return tensor ? memset(tensor->impl->data, 0, (size_t)count * sizeof(double)) : NULL;
}

static dp_tensor *new_like(const dp_tensor *model, const double *values) {
    return dp_to(dp_from_data(values, DP_F64, dp_peek_sizes(model)), dp_options_of(model));
}

static dp_status record(jacobian *found, dp_dtype dtype) {
    const dp_sample *sample = found->sample;
    found->inputs = sample->inputs;
    for (int i = 0; i < sample->inputs.count; i++) {
        const dp_tensor *given = sample->inputs.items[i].tensor;
        const bool is_floating = dp_is_floating(given->impl->dtype);
        const dp_options options = {.dtype = is_floating ? dtype : DP_ANY_DTYPE};
        dp_tensor *value = dp_to_copy_ex(dp_detach(given), options, false, DP_CONTIGUOUS_FORMAT);
        const bool varies = sample->has_gradients ? dp_requires_grad(given) : is_floating;
        found->leaves[i] = varies ? dp_require_grad(value) : NULL;
        found->inputs.items[i].tensor = value;
    }
    DP_SCRATCH(dp_named_tensors, copies);
    *copies = found->inputs; /* which the operator may write */
    for (int i = 0; i < copies->count; i++)
        copies->items[i].tensor = dp_clone(copies->items[i].tensor);
    return dp_run_sample(sample, copies, sample->device, &found->outputs);
}

/* An output that needs no gradient has been declared constant, as an index is. But if all are, that
 * is more likely a lost history, so then they have to be so in fact. */
static dp_status measure(jacobian *found) {
    bool is_any_recorded = false;
    for (int i = 0; i < found->outputs.count; i++)
        is_any_recorded |= dp_requires_grad(found->outputs.items[i].tensor);
    for (int i = 0; i < found->outputs.count; i++) {
        const dp_named_tensor *output = &found->outputs.items[i];
        const dp_impl *impl = output->tensor->impl;
        found->has_rows[i] =
            is_any_recorded ? dp_requires_grad(output->tensor) : dp_can_have_gradient(output);
        if (!found->has_rows[i]) continue;
        DP_TRY(
            dp_check_dtype(output->name, impl->dtype, DP_DTYPE_BIT(DP_F32) | DP_DTYPE_BIT(DP_F64)));
        if (impl->dtype == DP_F32) found->allowed = IN_FLOAT32;
        found->rows += impl->numel;
    }
    for (int i = 0; i < found->inputs.count; i++)
        found->columns += found->leaves[i] ? dp_numel(found->leaves[i]) : 0;
    if (found->rows == 0 || found->columns == 0)
        return DP_FAIL(DP_ERROR_ARGUMENT, "there is nothing to check: no %s has a floating element",
                       found->columns ? "result" : "argument");
    if (found->rows <= MOST_DERIVATIVES / found->columns) return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "the sample has over %d derivatives; take smaller tensors",
                   MOST_DERIVATIVES);
}

static dp_status find_row(const jacobian *found, const dp_tensor *output, int64_t element,
                          double *row) {
    if (!dp_requires_grad(output)) return DP_OK;
    DP_SCOPE;
    double *unit = new_doubles(dp_numel(output));
    DP_TRY(dp_status_of(unit));
    unit[element] = 1;
    DP_TRY(dp_backward_ex(output, new_like(output, unit), DP_RETAIN_GRAPH));
    for (int i = 0; i < found->inputs.count; i++) {
        dp_tensor *leaf = found->leaves[i];
        if (!leaf) continue;
        if (dp_has_grad(leaf)) DP_TRY(dp_to_data(dp_grad(leaf), row, DP_F64, dp_numel(leaf)));
        DP_TRY(dp_zero_grad(leaf));
        row += dp_numel(leaf);
    }
    return DP_OK;
}

static dp_status find_rows(jacobian *found) {
    double *row = found->derivatives = new_doubles(found->rows * found->columns);
    DP_TRY(dp_status_of(row));
    for (int i = 0; i < found->outputs.count; i++) {
        const dp_tensor *output = found->outputs.items[i].tensor;
        for (int64_t element = 0; found->has_rows[i] && element < dp_numel(output);
             element++, row += found->columns)
            DP_TRY(find_row(found, output, element, row));
    }
    return DP_OK;
}

/* The outputs' elements, one for each row, with one element of one input moved by `step`. */
static dp_status evaluate(const jacobian *found, int input, int64_t element, double step,
                          double *column) {
    DP_SCOPE;
    DP_NO_GRAD;
    const dp_tensor *leaf = found->leaves[input];
    double *values = new_doubles(dp_numel(leaf));
    DP_TRY(dp_status_of(values));
    DP_TRY(dp_to_data(leaf, values, DP_F64, dp_numel(leaf)));
    values[element] += step;

    DP_SCRATCH(dp_named_tensors, inputs);
    DP_SCRATCH(dp_named_tensors, outputs);
    *inputs = found->inputs;
    for (int i = 0; i < inputs->count; i++)
        inputs->items[i].tensor =
            i == input ? new_like(leaf, values) : dp_clone(inputs->items[i].tensor);
    DP_TRY(dp_run_sample(found->sample, inputs, found->sample->device, outputs));
    if (outputs->count != found->outputs.count)
        return DP_FAIL(DP_ERROR_CHECK, "a small step changes the number of results");
    for (int i = 0; i < outputs->count; i++) {
        if (!found->has_rows[i]) continue;
        const int64_t count = dp_numel(found->outputs.items[i].tensor);
        DP_TRY(dp_to_data(outputs->items[i].tensor, column, DP_F64, count));
        column += count;
    }
    return DP_OK;
}

static dp_status check_column(const jacobian *found, int input, int64_t element, int64_t column) {
    DP_SCOPE;
    const precision allowed = found->allowed;
    double *above = new_doubles(found->rows), *below = new_doubles(found->rows);
    if (!above || !below) return dp_status_of(NULL);
    DP_TRY(evaluate(found, input, element, allowed.step, above));
    DP_TRY(evaluate(found, input, element, -allowed.step, below));

    int64_t row = 0;
    for (int i = 0; i < found->outputs.count; i++) {
        const dp_named_tensor *output = &found->outputs.items[i],
                              *varied = &found->inputs.items[input];
        for (int64_t at = 0; found->has_rows[i] && at < dp_numel(output->tensor); at++, row++) {
            const double slope = (above[row] - below[row]) / (2 * allowed.step);
            const double derivative = found->derivatives[row * found->columns + column];
            if (isfinite(slope) &&
                fabs(derivative - slope) <= allowed.atol + allowed.rtol * fabs(slope))
                continue;
            return DP_FAIL(DP_ERROR_CHECK,
                           "the derivative of %s%s by %s%s is %g, but differences give %g",
                           output->name, dp_index_text(output->tensor, at).text, varied->name,
                           dp_index_text(varied->tensor, element).text, derivative, slope);
        }
    }
    return DP_OK;
}

dp_status dp_gradcheck_sample(const dp_sample *sample) {
    DP_SCRATCH(jacobian, found);
    *found = (jacobian){.sample = sample, .allowed = IN_FLOAT64};
    const dp_status status = record(found, DP_F64);
    if (status == DP_ERROR_DTYPE || status == DP_ERROR_UNSUPPORTED) {
        found->allowed = IN_FLOAT32;
        DP_TRY(record(found, DP_F32));
    } else {
        DP_TRY(status);
    }
    DP_TRY(measure(found));
    DP_TRY(find_rows(found));
    int64_t column = 0;
    for (int i = 0; i < found->inputs.count; i++)
        for (int64_t element = 0; found->leaves[i] && element < dp_numel(found->leaves[i]);
             element++)
            DP_TRY(check_column(found, i, element, column++));
    return DP_OK;
}

dp_status dp_gradcheck(const dp_op *op, const dp_value *arguments, int argument_count) {
    return dp_run_opcheck(__func__, dp_gradcheck_sample, op, arguments, argument_count);
}
