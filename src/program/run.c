/* dp_program_run: from the host's inputs to its outputs. */
#include "program/run.h"

#include "base/error.h"
#include "tensor/handle.h"
#include <libdispatch/autograd.h>
#include <libdispatch/internal/arguments.h>
#include <libdispatch/ops.h>

/* A copy is kept only if it is to be copied back. */
static dp_status take_input(dp_run *run, int index) {
    const dp_program_input *input = &run->model->inputs[index];
    const dp_use *place = &run->model->graph.inputs.items[index];
    dp_value *given = &run->given[index];
    dp_placement wanted;
    if (!input->layout || !dp_departs_from(run, input->layout, given->tensor, &wanted))
        return dp_copy_value(run, place, *given);
    const dp_value copy = dp_tensor_value(dp_copy_to_placement(given->tensor, &wanted));
    if (!input->is_written) return dp_define_value(run, place, copy);
    *given = copy;
    return dp_copy_value(run, place, copy);
}

static dp_status write_inputs_back(const dp_run *run, dp_tensors inputs) {
    for (int i = 0; i < inputs.count; i++)
        if (run->model->inputs[i].is_written && run->given[i].tag == DP_TAG_TENSOR &&
            run->given[i].tensor->impl != inputs.tensors[i]->impl)
            DP_TRY(dp_status_of(dp_copy_((dp_tensor *)inputs.tensors[i], run->given[i].tensor)));
    return DP_OK;
}

static dp_status begin(dp_run *run, const dp_program *program, dp_tensors inputs) {
    const dp_model *model = program->model;
    const int64_t count = (int64_t)model->value_count + model->variable_count + model->input_count +
                          model->most_items;
    dp_value *values = dp_scratch(count + 1, sizeof *values);
    DP_TRY(dp_status_of(values));
    memset(values, 0, (size_t)count * sizeof *values);
    dp_value *variables = values + model->value_count, *given = variables + model->variable_count;
    *run = (dp_run){.model = model,
                    .values = values,
                    .variables = variables,
                    .given = given,
                    .room = given + model->input_count};

    DP_TRY(dp_check_inputs(model, inputs, variables, given));
    for (int i = 0; i < model->weight_count; i++) values[i] = dp_tensor_value(program->weights[i]);
    for (int i = 0; i < model->input_count; i++) DP_TRY(take_input(run, i));
    return DP_OK;
}

/* The program's own tensors take no history, as a write to an input does. */
static dp_status copy_back(const dp_run *run, const dp_program *program, dp_tensors inputs,
                           const dp_mutation *mutation) {
    const dp_tensor *value =
        dp_value_of(run, &run->model->graph.outputs.items[mutation->output]).tensor;
    if (mutation->is_of_input)
        return dp_status_of(dp_copy_((dp_tensor *)inputs.tensors[mutation->target], value));
    DP_NO_GRAD;
    return dp_status_of(dp_copy_(program->weights[mutation->target], value));
}

static bool has_history(const dp_program *program, int weight) {
    const dp_model *model = program->model;
    return model->is_written[model->weights[weight].storage] &&
           dp_grad_fn_name(program->weights[weight]);
}

/* Otherwise a KV cache would keep the autograd graph of every run so far. */
static void end_run(dp_program *const *claim) {
    const dp_program *program = *claim;
    for (int i = 0; program->model->writes_state && i < program->model->weight_count; i++)
        if (has_history(program, i) && !dp_detach_(program->weights[i])) break;
    dp_end_claim(claim);
}

/* An output that is a written buffer is copied, to keep the history that the buffer is to lose. */
static const dp_tensor *as_output(const dp_program *program, dp_value value, dp_dtype dtype) {
    if (dp_is_scalar(value)) return dp_scalar_tensor_ex(value, (dp_options){.dtype = dtype});
    if (value.tag != DP_TAG_TENSOR) return DP_NONE;
    for (int i = 0; program->model->writes_state && i < program->model->weight_count; i++)
        if (program->weights[i]->impl->storage == value.tensor->impl->storage &&
            has_history(program, i))
            return dp_clone(value.tensor);
    return value.tensor;
}

static dp_status run_program(dp_tensors *list, dp_program *program, dp_tensors inputs) {
    const dp_model *model = program->model;
    if (model->missing_count) return dp_fail_on_missing_operators("the program", model);
    DP_TRY(dp_claim_program(program));
    DP_CLAIMED(program, end_run);
    DP_SCOPE;
    dp_run run;
    DP_TRY(begin(&run, program, inputs));
    DP_TRY(dp_run_region(&run, &model->graph));
    for (int i = 0; i < model->mutation_count; i++)
        DP_TRY(copy_back(&run, program, inputs, &model->mutations[i]));
    DP_TRY(write_inputs_back(&run, inputs));

    const dp_tensor **outputs = dp_scratch(model->output_count + 1, sizeof(dp_tensor *));
    DP_TRY(dp_status_of(outputs));
    for (int i = 0; i < model->output_count; i++) {
        const dp_use *output = &model->graph.outputs.items[model->returned[i]];
        outputs[i] = as_output(program, dp_value_of(&run, output), model->outputs[i].dtype);
    }
    *list = dp_escape_list(dp_tensor_list(outputs, model->output_count));
    return dp_status_of(list->tensors);
}

static dp_status check_call(const char *caller, const dp_program *program, dp_tensors inputs) {
    if (!program) return dp_fail_on_null(caller, "program");
    if (dp_is_failure(inputs)) return dp_fail_on_null(caller, "inputs");
    if (inputs.tag != DP_TAG_TENSORS || !dp_is_list_of_tensors(inputs, true))
        return dp_fail_in(caller, DP_ERROR_ARGUMENT, "inputs is %s, which is not a list of tensors",
                          dp_value_text(inputs).text);
    return dp_refuse_released(caller, "inputs", inputs);
}

dp_tensors dp_program_run(dp_program *program, dp_tensors inputs) {
    dp_tensors outputs = dp_failed_list();
    if (check_call(__func__, program, dp_borrowed(inputs)) == DP_OK &&
        run_program(&outputs, program, inputs) != DP_OK)
        dp_annotate_error(__func__);
    return outputs;
}
