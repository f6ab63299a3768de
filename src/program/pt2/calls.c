/* Binding a node's arguments to its operator's schema. */
#include "program/pt2/reader.h"

#include "dispatch/library.h"
#include <libdispatch/internal/arguments.h>

static bool is_number(const dp_use *use) {
    return use->value >= 0 ? !use->is_tensor : dp_is_scalar(use->constant);
}

static bool takes(const dp_parameter *parameter, dp_tag tag) {
    return parameter->tags & DP_TAG_BIT(tag);
}

/* An operator of the user's may have other names for its arguments here than it had in Python. */
static int find_parameter(const dp_op *op, const json_t *input, size_t place) {
    const char *name = json_string_value(json_object_get(input, "name"));
    for (int i = 0; name && i < op->argument_count; i++)
        if (strcmp(op->arguments[i].name, name) == 0) return i;
    const bool is_positional = json_integer_value(json_object_get(input, "kind")) == 1;
    if (is_positional && !dp_is_built_in_name(op->name) && place < (size_t)op->argument_count)
        return (int)place;
    dp_set_error(DP_ERROR_ARGUMENT, "it has the argument " DP_QUOTED ", but its schema here is %s",
                 name ? name : "", op->schema);
    return -1;
}

static dp_status bind_arguments(dp_graph_reader *scope, dp_instruction *call,
                                const json_t *inputs) {
    const dp_op *op = call->op;
    dp_use *uses = call->arguments.items;
    for (int i = 0; i < op->argument_count; i++)
        uses[i] = (dp_use){.value = DP_NO_VALUE, .constant = DP_DEFAULT};
    size_t place;
    const json_t *input;
    json_array_foreach(inputs, place, input) {
        const int index = find_parameter(op, input, place);
        if (index < 0) return dp_status_of(NULL);
        const dp_parameter *parameter = &op->arguments[index];
        if (uses[index].constant.tag != DP_TAG_DEFAULT)
            return DP_FAIL(DP_ERROR_ARGUMENT, "it gives '%s' twice; its schema here is %s",
                           parameter->name, op->schema);
        const json_t *argument = dp_field(input, "arg", JSON_OBJECT);
        if (dp_read_use(scope, &uses[index], argument, parameter->tags) != DP_OK)
            return dp_fail_within("argument", parameter->name);
        if (index == 0 && uses[0].is_tensor &&
            strncmp(op->name, "aten::as_strided", strlen("aten::as_strided")) == 0)
            DP_TRY(dp_read_exported_layout(scope, &call->layout, dp_name_in(argument)));
    }
    for (int i = 0; i < op->argument_count; i++)
        if (uses[i].constant.tag == DP_TAG_DEFAULT && !op->arguments[i].has_default)
            return DP_FAIL(DP_ERROR_ARGUMENT, "it lacks the argument '%s' of %s",
                           op->arguments[i].name, op->schema);
    return DP_OK;
}

/* A factory that was given no device made its tensor on the exporting one. */
static void place_result(dp_instruction *call, dp_device device) {
    for (int i = 0; i < call->op->argument_count; i++)
        if (takes(&call->op->arguments[i], DP_TAG_TENSOR) ||
            takes(&call->op->arguments[i], DP_TAG_TENSORS))
            return;
    for (int i = 0; i < call->op->argument_count; i++)
        if (takes(&call->op->arguments[i], DP_TAG_DEVICE))
            call->arguments.items[i] =
                (dp_use){.value = DP_NO_VALUE, .constant = dp_device_value(device)};
}

static bool fits(const dp_op *other, const dp_instruction *call) {
    if (!other || other->argument_count != call->op->argument_count ||
        other->result_count != call->op->result_count)
        return false;
    for (int i = 0; i < other->argument_count; i++) {
        const dp_use *use = &call->arguments.items[i];
        const bool takes_tensor = takes(&other->arguments[i], DP_TAG_TENSOR);
        if (strcmp(other->arguments[i].name, call->op->arguments[i].name) != 0 ||
            (takes_tensor ? is_number(use) : use->is_tensor))
            return false;
    }
    return true;
}

/* A number may stand for a tensor, as in `add.Tensor(x, 1)`. That is `add.Scalar`, where there is
 * such an overload. */
static void settle_numbers(dp_instruction *call) {
    for (int i = 0; i < call->op->argument_count; i++)
        call->wraps_numbers |=
            takes(&call->op->arguments[i], DP_TAG_TENSOR) && is_number(&call->arguments.items[i]);
    const char *name = call->op->name, *overload = strstr(name, ".Tensor");
    if (!call->wraps_numbers || !overload) return;
    dp_text other;
    snprintf(other.text, sizeof other.text, "%.*s.Scalar%s", (int)(overload - name), name,
             overload + strlen(".Tensor"));
    if (!fits(dp_op_named(other.text), call)) return;
    call->op = dp_op_named(other.text);
    call->wraps_numbers = false;
}

dp_status dp_read_call(dp_graph_reader *scope, dp_instruction *call, const json_t *inputs,
                       const json_t *outputs) {
    const dp_op *op = call->op;
    call->arguments.count = op->argument_count;
    call->results.count = op->result_count;
    DP_TRY(DP_NEW_ITEMS(dp_arena_of(scope), call->arguments.items, op->argument_count));
    DP_TRY(DP_NEW_ITEMS(dp_arena_of(scope), call->results.items, op->result_count));
    DP_TRY(bind_arguments(scope, call, inputs));
    place_result(call, scope->reader->model->device);
    settle_numbers(call);

    const size_t count = json_array_size(outputs);
    if (count && count != (size_t)op->result_count)
        return DP_FAIL(DP_ERROR_ARGUMENT, "it has %zu results, but its schema here is %s", count,
                       op->schema);
    for (size_t i = 0; i < (size_t)op->result_count; i++) {
        call->results.items[i].value = DP_NO_VALUE;
        if (count)
            DP_TRY(dp_read_definition(scope, &call->results.items[i], json_array_get(outputs, i)));
    }
    return DP_OK;
}
