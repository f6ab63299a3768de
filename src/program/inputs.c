/* A run's inputs, against what the program was exported for. A graph has no checks of its own, and
 * may give wrong results for other sizes. */
#include "program/model.h"

#include "base/error.h"
#include <libdispatch/ops.h>

static dp_text name_of(const dp_model *model, int input) {
    dp_text words = {""};
    dp_append(words.text, sizeof words.text, "input %d (%.120s)", input,
              model->inputs[input].described.name);
    return words;
}

static DP_COLD dp_status fail_on_count(const dp_model *model, int count) {
    char names[400] = "";
    for (int i = 0; i < model->input_count; i++)
        dp_append(names, sizeof names, "%s%s", i ? ", " : ": ", model->inputs[i].described.name);
    return DP_FAIL(DP_ERROR_ARGUMENT, "%d input%s given, but the program takes %d%s", count,
                   count == 1 ? " was" : "s were", model->input_count, names);
}

static dp_status check_type(const dp_model *model, int index, const dp_tensor *tensor) {
    const dp_program_input *input = &model->inputs[index];
    if (tensor == DP_NONE)
        return DP_FAIL(DP_ERROR_ARGUMENT, "%s is DP_NONE", name_of(model, index).text);
    const dp_impl *impl = tensor->impl;
    if (impl->dtype != input->described.dtype)
        return DP_FAIL(DP_ERROR_DTYPE, "%s is %s, but must be %s", name_of(model, index).text,
                       dp_dtype_name(impl->dtype), dp_dtype_name(input->described.dtype));
    if (!input->described.is_number && !dp_same_device(impl->device, model->device))
        return DP_FAIL(DP_ERROR_DEVICE, "%s is on %s, but the program is on %s",
                       name_of(model, index).text, dp_device_text(impl->device).text,
                       dp_device_text(model->device).text);
    if (impl->ndim == input->described.sizes.count) return DP_OK;
    return DP_FAIL(DP_ERROR_SHAPE, "%s has shape %s, but must have %d dimensions: %s",
                   name_of(model, index).text, DP_SHAPE(tensor), input->described.sizes.count,
                   input->described.shape);
}

/* The first dimension that has this symbol, and so gave it its value. */
static int first_variable_with(const dp_model *model, int symbol) {
    for (int input = 0;; input++)
        for (int dim = 0; dim < DP_MAX_DIMS; dim++)
            if (model->inputs[input].dimensions[dim].symbol == symbol)
                return dp_size_variable(input, dim);
}

/* Such as "input 0 (x) has shape 2x3", or "input 1 (n) is 5". */
static void describe(char *text, size_t size, const dp_model *model, dp_tensors inputs,
                     const dp_scalar *variables, int index) {
    dp_append(text, size, "%s ", name_of(model, index).text);
    if (model->inputs[index].described.is_number)
        dp_append(text, size, "is %s", dp_value_text(variables[dp_size_variable(index, 0)]).text);
    else dp_append(text, size, "has shape %s", DP_SHAPE(inputs.tensors[index]));
}

static DP_COLD dp_status fail_on_size(const dp_model *model, dp_tensors inputs,
                                      const dp_scalar *variables, int index, int dim,
                                      bool conflicts) {
    const dp_program_input *input = &model->inputs[index];
    char text[700] = "";
    describe(text, sizeof text, model, inputs, variables, index);
    if (input->described.is_number)
        dp_append(text, sizeof text, ", but must be %s", input->dimensions[0].text);
    else
        dp_append(text, sizeof text, ", which does not fit %s in dimension %d",
                  input->described.shape, dim);
    if (conflicts) {
        const int first = first_variable_with(model, input->dimensions[dim].symbol);
        dp_append(text, sizeof text, ", given that ");
        describe(text, sizeof text, model, inputs, variables, first / DP_MAX_DIMS);
        dp_append(text, sizeof text, " for %s", model->inputs[first / DP_MAX_DIMS].described.shape);
    }
    return DP_FAIL(DP_ERROR_SHAPE, "%s", text);
}

static dp_status bind_size(const dp_model *model, dp_tensors inputs, dp_scalar *variables,
                           int index, int dim, int64_t size) {
    const dp_dimension *wanted = &model->inputs[index].dimensions[dim];
    variables[dp_size_variable(index, dim)] = dp_int(size);
    int64_t scaled;
    if (size < wanted->least || size > wanted->most ||
        __builtin_sub_overflow(size, wanted->offset, &scaled) || scaled % wanted->scale)
        return fail_on_size(model, inputs, variables, index, dim, false);
    if (wanted->symbol < 0) return DP_OK;
    dp_scalar *symbol = &variables[wanted->symbol];
    if (dp_is_absent(*symbol)) *symbol = dp_int(scaled / wanted->scale);
    if (symbol->integer == scaled / wanted->scale) return DP_OK;
    return fail_on_size(model, inputs, variables, index, dim, true);
}

static bool mentions(dp_expression expression, int input) {
    for (int i = 0; i < expression.count; i++) {
        const int variable = expression.terms[i].variable;
        if (variable >= 0 && variable / DP_MAX_DIMS == input) return true;
    }
    return false;
}

static DP_COLD dp_status fail_on_guard(const dp_model *model, dp_tensors inputs,
                                       const dp_scalar *variables, const dp_guard *guard) {
    char text[400] = "";
    for (int i = 0; i < model->input_count; i++) {
        if (!mentions(guard->condition, i)) continue;
        if (*text) dp_append(text, sizeof text, " and ");
        describe(text, sizeof text, model, inputs, variables, i);
    }
    return DP_FAIL(DP_ERROR_SHAPE, "%s, but the program was exported only for %.300s", text,
                   guard->text);
}

static bool is_example(const dp_program_value *input, const dp_tensor *tensor, dp_scalar number) {
    if (input->is_number) return input->dtype != DP_I64 || number.integer == input->example;
    return dp_same_ints(dp_shape_of(tensor->impl), input->example_sizes);
}

static dp_status check_guard(const dp_model *model, dp_tensors inputs, const dp_scalar *variables,
                             const dp_guard *guard) {
    if (guard->condition.count) {
        const dp_scalar holds = dp_evaluate(guard->condition, variables);
        return dp_is_absent(holds) || dp_is_true(holds)
                   ? DP_OK
                   : fail_on_guard(model, inputs, variables, guard);
    }
    for (int i = 0; i < inputs.count; i++)
        if (!is_example(&model->inputs[i].described, inputs.tensors[i],
                        variables[dp_size_variable(i, 0)]))
            return DP_FAIL(DP_ERROR_SHAPE,
                           "%s is not of the exported size, and the program has a condition that "
                           "cannot be checked here for any other: %.300s",
                           name_of(model, i).text, guard->text);
    return DP_OK;
}

dp_status dp_check_inputs(const dp_model *model, dp_tensors inputs, dp_scalar *variables,
                          dp_value *values) {
    if (inputs.count != model->input_count) return fail_on_count(model, inputs.count);
    for (int i = 0; i < inputs.count; i++) {
        const dp_tensor *tensor = inputs.tensors[i];
        DP_TRY(check_type(model, i, tensor));
        values[i] = dp_tensor_value(tensor);
        for (int dim = 0; dim < tensor->impl->ndim; dim++)
            DP_TRY(bind_size(model, inputs, variables, i, dim, tensor->impl->sizes[dim]));
        if (!model->inputs[i].described.is_number) continue;
        DP_TRY(dp_local_scalar_dense(tensor, &values[i]));
        if (values[i].tag == DP_TAG_INT)
            DP_TRY(bind_size(model, inputs, variables, i, 0, values[i].integer));
    }
    for (int i = 0; i < model->guard_count; i++)
        DP_TRY(check_guard(model, inputs, variables, &model->guards[i]));
    return DP_OK;
}
