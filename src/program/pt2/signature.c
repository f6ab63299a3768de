/* What the main graph's inputs and outputs are: the host's, or the program's own tensors. */
#include "program/pt2/reader.h"

#include "base/error.h"

static const json_t *graph_module_of(const dp_graph_reader *scope) {
    return json_object_get(scope->reader->document, "graph_module");
}

/* The signature's list, which has an item for each of the graph's. */
static const json_t *specs_for(const dp_graph_reader *scope, const json_t *list, const char *key) {
    const json_t *specs =
        list ? dp_field(dp_field(graph_module_of(scope), "signature", JSON_OBJECT), key, JSON_ARRAY)
             : NULL;
    if (!specs || json_array_size(specs) == json_array_size(list)) return specs;
    return DP_FAIL_NULL(DP_ERROR_FILE, "it has %zu %s, for a graph with %zu",
                        json_array_size(specs), key, json_array_size(list));
}

/* The one that a spec of the kind "buffer", say, names in its field "buffer_name". */
static dp_weight_name *weight_in(const dp_reader *reader, const json_t *spec, const char *kind) {
    char key[32];
    snprintf(key, sizeof key, "%s_name", kind);
    const char *name = dp_text_field(spec, key);
    const int index = name ? dp_number_of(reader->weights, name) : -1;
    if (name && index < 0)
        dp_set_error(DP_ERROR_FILE, "the archive lacks the tensor " DP_QUOTED, name);
    return index < 0 ? NULL : &reader->model->names[index];
}

static dp_status refuse_spec(dp_variant spec) {
    if (dp_is_kind(spec, "token"))
        return DP_FAIL(DP_ERROR_UNSUPPORTED,
                       "it orders side effects by tokens; save it without run_decompositions()");
    return DP_FAIL(DP_ERROR_UNSUPPORTED,
                   "its signature has a " DP_QUOTED ", which libdispatch lacks", spec.kind);
}

static dp_status read_weight_input(dp_graph_reader *scope, dp_variant spec,
                                   const json_t *argument) {
    const bool is_buffer = dp_is_kind(spec, "buffer");
    if (!is_buffer && !dp_is_kind(spec, "parameter") && !dp_is_kind(spec, "tensor_constant"))
        return refuse_spec(spec);
    dp_weight_name *named = weight_in(scope->reader, spec.value, spec.kind);
    const char *name =
        named ? dp_text_field(dp_field(argument, "as_tensor", JSON_OBJECT), "name") : NULL;
    DP_TRY(dp_status_of(name));
    if (is_buffer) named->role = DP_BUFFER;
    return dp_name_value(scope, name, named->weight, true);
}

static dp_status read_user_input(dp_graph_reader *scope, const json_t *argument, const char *name) {
    dp_model *model = scope->reader->model;
    dp_program_input *input = &model->inputs[model->input_count++];
    dp_use *use = &scope->region->inputs.items[scope->region->inputs.count++];
    if (dp_describe_value(scope, &input->described, input->dimensions, argument) != DP_OK)
        return dp_fail_within("input", name);
    DP_TRY(dp_status_of(input->described.name = dp_keep_text(model, name)));
    DP_TRY(dp_read_definition(scope, use, argument));
    return use->is_tensor ? dp_read_exported_layout(scope, &input->layout, name) : DP_OK;
}

dp_status dp_read_inputs(dp_graph_reader *scope) {
    dp_model *model = scope->reader->model;
    const json_t *inputs = dp_field(scope->graph, "inputs", JSON_ARRAY),
                 *specs = specs_for(scope, inputs, "input_specs"), *each;
    DP_TRY(dp_status_of(specs));
    size_t index;
    int most = 0, place_count = 0, *places;
    json_array_foreach(specs, index, each) most += json_object_get(each, "user_input") != NULL;
    model->variable_count = dp_size_variable(most, 0);
    DP_ARENA(scratch);
    DP_TRY(DP_NEW_ITEMS(&scratch, places, json_array_size(specs)));
    DP_TRY(DP_NEW_ITEMS(&model->arena, model->inputs, most));
    DP_TRY(DP_NEW_ITEMS(&model->arena, scope->region->inputs.items, most));
    json_array_foreach(specs, index, each) {
        const json_t *argument = json_array_get(inputs, index);
        dp_variant spec;
        DP_TRY(dp_read_variant(&spec, each));
        const bool is_users = dp_is_kind(spec, "user_input");
        const char *name = is_users ? dp_name_in(argument) : NULL;
        if (is_users || dp_is_kind(spec, "constant_input"))
            places[place_count++] = name ? model->input_count : -1;
        else DP_TRY(read_weight_input(scope, spec, argument));
        if (name) DP_TRY(read_user_input(scope, argument, name));
    }
    return dp_read_guards(scope->reader, places, place_count);
}

static dp_status read_mutation(dp_graph_reader *scope, dp_variant spec, int output) {
    dp_model *model = scope->reader->model;
    dp_mutation *mutation = &model->mutations[model->mutation_count++];
    *mutation =
        (dp_mutation){.output = output, .is_of_input = dp_is_kind(spec, "user_input_mutation")};
    if (mutation->is_of_input) {
        const char *name = dp_text_field(spec.value, "user_input_name");
        DP_TRY(dp_status_of(name));
        /* The inputs are the first values after the weights. */
        mutation->target = dp_value_named(scope, name).value - model->weight_count;
        if (mutation->target >= 0 && mutation->target < model->input_count) return DP_OK;
        return DP_FAIL(DP_ERROR_FILE, "it writes to " DP_QUOTED ", which is not an input", name);
    }
    const bool is_buffer = dp_is_kind(spec, "buffer_mutation");
    if (!is_buffer && !dp_is_kind(spec, "parameter_mutation")) return refuse_spec(spec);
    const dp_weight_name *named =
        weight_in(scope->reader, spec.value, is_buffer ? "buffer" : "parameter");
    DP_TRY(dp_status_of(named));
    mutation->target = named->weight;
    return DP_OK;
}

typedef struct namer {
    dp_model *model;
    int count;
} namer;

/* Such as "logits", "output" or "output.1". */
static dp_status name_output(void *context, const char *path) {
    namer *so_far = context;
    if (so_far->count == so_far->model->output_count) return DP_OK;
    dp_text name = {""};
    const bool is_numbered = *path >= '0' && *path <= '9';
    dp_append(name.text, sizeof name.text, "%s%s",
              is_numbered ? "output."
              : *path     ? ""
                          : "output",
              path);
    return dp_status_of(so_far->model->outputs[so_far->count++].name =
                            dp_keep_text(so_far->model, name.text));
}

static dp_status name_outputs(const dp_reader *reader) {
    namer so_far = {reader->model, 0};
    DP_TRY(dp_visit_returned(reader, name_output, &so_far));
    while (so_far.count < reader->model->output_count)
        DP_TRY(name_output(&so_far, dp_value_text(dp_int(so_far.count)).text));
    return DP_OK;
}

dp_status dp_describe_outputs(dp_graph_reader *scope) {
    dp_model *model = scope->reader->model;
    const json_t *outputs = dp_field(scope->graph, "outputs", JSON_ARRAY),
                 *specs = specs_for(scope, outputs, "output_specs"), *each;
    DP_TRY(dp_status_of(specs));
    DP_TRY(DP_NEW_ITEMS(&model->arena, model->outputs, json_array_size(specs)));
    DP_TRY(DP_NEW_ITEMS(&model->arena, model->returned, json_array_size(specs)));
    DP_TRY(DP_NEW_ITEMS(&model->arena, model->mutations, json_array_size(specs)));
    size_t index;
    json_array_foreach(specs, index, each) {
        dp_variant spec;
        DP_TRY(dp_read_variant(&spec, each));
        if (!dp_is_kind(spec, "user_output") && !dp_is_kind(spec, "loss_output")) {
            DP_TRY(read_mutation(scope, spec, (int)index));
            continue;
        }
        const json_t *output = json_array_get(outputs, index);
        dp_dimension dimensions[DP_MAX_DIMS];
        model->returned[model->output_count] = (int)index;
        if (dp_describe_value(scope, &model->outputs[model->output_count++], dimensions, output) !=
            DP_OK)
            return dp_fail_within("output", dp_name_in(output));
    }
    return name_outputs(scope->reader);
}

dp_status dp_check_outputs(const dp_model *model) {
    for (int i = 0; i < model->mutation_count; i++)
        if (!model->graph.outputs.items[model->mutations[i].output].is_tensor)
            return DP_FAIL(DP_ERROR_FILE, "its output %d is a tensor's new value, but is no tensor",
                           model->mutations[i].output);
    return DP_OK;
}
