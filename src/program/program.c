/* A program's instances, and what a host may ask about one. */
#include "program/model.h"

#include "base/error.h"
#include "base/refcount.h"
#include "base/suggest.h"
#include "tensor/tensor.h"
#include <libdispatch/autograd.h>
#include <libdispatch/ops.h>

dp_model *dp_new_model(dp_device device) {
    dp_arena arena = {NULL};
    dp_model *model = dp_arena_alloc(&arena, sizeof *model);
    if (model) *model = (dp_model){.refcount = 1, .arena = arena, .device = device};
    return model;
}

void dp_release_model(dp_model *model) {
    if (model && dp_decref(&model->refcount)) dp_arena_free(&model->arena);
}

dp_program *dp_new_program(dp_model *model) {
    dp_arena arena = {NULL};
    dp_program *program = dp_arena_alloc(&arena, sizeof *program);
    if (!program) return NULL;
    program->arena = arena;
    if (DP_NEW_ITEMS(&program->arena, program->storages, model->storage_count) != DP_OK ||
        DP_NEW_ITEMS(&program->arena, program->weights, model->weight_count) != DP_OK) {
        dp_arena_free(&program->arena);
        return NULL;
    }
    dp_incref(&model->refcount);
    program->model = model;
    return program;
}

void dp_program_destroy(dp_program *program) {
    if (!program) return;
    for (int i = 0; i < program->model->weight_count; i++) dp_release(program->weights[i]);
    for (int i = 0; i < program->model->storage_count; i++) dp_release(program->storages[i]);
    dp_release_model(program->model);
    dp_arena_free(&program->arena);
}

/* It is no view to autograd, so it can be a leaf. */
static dp_tensor *new_weight(const dp_tensor *storage, const dp_weight *weight) {
    DP_SCOPE;
    const dp_geometry rest = dp_row_major(DP_INTS(storage->impl->numel - weight->offset));
    const dp_tensor *start = dp_new_view(storage, &rest, weight->offset);
    return start ? dp_keep(dp_new_reinterpreted(start, &weight->geometry, weight->dtype)) : NULL;
}

static dp_status list_role(dp_program *program, dp_role role) {
    const dp_model *model = program->model;
    dp_named_tensors *list = &program->listed[role];
    DP_ARENA(scratch);
    bool *is_listed;
    DP_TRY(DP_NEW_ITEMS(&scratch, is_listed, model->weight_count));
    DP_TRY(DP_NEW_ITEMS(&program->arena, list->tensors, model->weight_count));
    DP_TRY(DP_NEW_ITEMS(&program->arena, list->names, model->weight_count + 1));
    for (const dp_weight_name *each = model->names; each < model->names + model->name_count;
         each++) {
        if (each->role != role || is_listed[each->weight]) continue;
        is_listed[each->weight] = true;
        list->tensors[list->count] = program->weights[each->weight];
        list->names[list->count++] = each->name;
    }
    return DP_OK;
}

dp_status dp_finish_program(dp_program *program) {
    for (int i = 0; i < program->model->weight_count; i++) {
        const dp_weight *weight = &program->model->weights[i];
        if (program->weights[i]) continue;
        DP_TRY(dp_status_of(program->weights[i] =
                                new_weight(program->storages[weight->storage], weight)));
    }
    DP_TRY(list_role(program, DP_PARAMETER));
    return list_role(program, DP_BUFFER);
}

dp_status dp_claim_program(dp_program *program) {
    if (!program->model->writes_state ||
        !__atomic_test_and_set(&program->is_busy, __ATOMIC_ACQUIRE))
        return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "the program writes its buffers, and is running already; "
                                      "give each thread an instance from dp_program_share");
}

void dp_end_claim(dp_program *const *program) {
    if ((*program)->model->writes_state) __atomic_clear(&(*program)->is_busy, __ATOMIC_RELEASE);
}

static dp_status share_tensors(dp_program *copy, dp_program *program) {
    const dp_model *model = program->model;
    DP_TRY(dp_claim_program(program));
    DP_CLAIMED(program, dp_end_claim);
    for (int i = 0; i < model->storage_count; i++) {
        const dp_tensor *storage = program->storages[i];
        DP_TRY(dp_status_of(copy->storages[i] = dp_keep(model->is_written[i] ? dp_clone(storage)
                                                                             : dp_ref(storage))));
    }
    for (int i = 0; i < model->weight_count; i++)
        if (!model->is_written[model->weights[i].storage])
            DP_TRY(dp_status_of(copy->weights[i] = dp_kept_ref(program->weights[i])));
    DP_TRY(dp_finish_program(copy));
    for (int i = 0; i < model->weight_count; i++)
        if (model->is_written[model->weights[i].storage] && dp_requires_grad(program->weights[i]))
            DP_TRY(dp_status_of(dp_require_grad(copy->weights[i])));
    return DP_OK;
}

static bool expect_program(const char *caller, const dp_program *program) {
    if (!program) dp_fail_on_null(caller, "program");
    return program;
}

dp_program *dp_program_share(dp_program *program) {
    if (!expect_program(__func__, program)) return NULL;
    dp_program *copy = dp_new_program(program->model);
    if (copy && share_tensors(copy, program) == DP_OK) return copy;
    dp_program_destroy(copy);
    return dp_result_from(__func__, NULL);
}

dp_tensor *dp_program_get(const dp_program *program, const char *name) {
    if (!expect_program(__func__, program)) return NULL;
    if (!name) return DP_FAIL_NULL_IN(__func__, DP_ERROR_ARGUMENT, "name is NULL");
    const dp_model *model = program->model;
    for (int i = 0; i < model->name_count; i++)
        if (strcmp(model->names[i].name, name) == 0)
            return dp_result_from(__func__, dp_ref(program->weights[model->names[i].weight]));
    dp_suggestion suggestion = {.word = name, .length = strlen(name)};
    for (int i = 0; i < model->name_count; i++) dp_consider_name(&suggestion, model->names[i].name);
    return DP_FAIL_NULL_IN(__func__, DP_ERROR_NOT_FOUND,
                           "the program has no tensor " DP_QUOTED "%s", name,
                           dp_suggestion_text(&suggestion).text);
}

static dp_tensors tensors_of(const char *caller, const dp_program *program, dp_role role) {
    if (!expect_program(caller, program)) return dp_failed_list();
    return dp_tensor_list(program->listed[role].tensors, program->listed[role].count);
}

dp_tensors dp_program_parameters(const dp_program *program) {
    return tensors_of(__func__, program, DP_PARAMETER);
}

dp_tensors dp_program_buffers(const dp_program *program) {
    return tensors_of(__func__, program, DP_BUFFER);
}

const char *const *dp_program_parameter_names(const dp_program *program) {
    return expect_program(__func__, program) ? program->listed[DP_PARAMETER].names : NULL;
}

const char *const *dp_program_buffer_names(const dp_program *program) {
    return expect_program(__func__, program) ? program->listed[DP_BUFFER].names : NULL;
}

dp_status dp_program_require_grad(dp_program *program) {
    if (!program) return dp_fail_on_null(__func__, "program");
    for (int i = 0; i < program->model->weight_count; i++)
        if (program->model->weights[i].is_trained && !dp_require_grad(program->weights[i]))
            return dp_annotate_error(__func__);
    return DP_OK;
}

bool dp_program_writes_state(const dp_program *program) {
    return expect_program(__func__, program) && program->model->writes_state;
}

static bool is_below(int index, int count) {
    return index >= 0 && index < count;
}

const dp_program_value *dp_program_input_at(const dp_program *program, int index) {
    if (!expect_program(__func__, program) || !is_below(index, program->model->input_count))
        return NULL;
    return &program->model->inputs[index].described;
}

const dp_program_value *dp_program_output_at(const dp_program *program, int index) {
    if (!expect_program(__func__, program) || !is_below(index, program->model->output_count))
        return NULL;
    return &program->model->outputs[index];
}

const dp_program_operator *dp_program_operator_at(const dp_program *program, int index) {
    if (!expect_program(__func__, program) || !is_below(index, program->model->operator_count))
        return NULL;
    return &program->model->operators[index];
}

const char *dp_program_extra_file(const dp_program *program, const char *name, size_t *bytes) {
    if (!expect_program(__func__, program)) return NULL;
    if (!name) return DP_FAIL_NULL_IN(__func__, DP_ERROR_ARGUMENT, "name is NULL");
    dp_suggestion suggestion = {.word = name, .length = strlen(name)};
    for (int i = 0; i < program->model->extra_file_count; i++) {
        const dp_extra_file *file = &program->model->extra_files[i];
        dp_consider_name(&suggestion, file->name);
        if (strcmp(file->name, name) != 0) continue;
        if (bytes) *bytes = file->bytes;
        return file->text;
    }
    return DP_FAIL_NULL_IN(__func__, DP_ERROR_NOT_FOUND,
                           "the program has no extra file " DP_QUOTED "%s", name,
                           dp_suggestion_text(&suggestion).text);
}
