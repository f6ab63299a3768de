/* A program's state_dict, to and from safetensors. */
#include "program/model.h"

#include "base/error.h"
#include <libdispatch/autograd.h>
#include <libdispatch/ops.h>
#include <stdlib.h>

static dp_status save(const dp_program *program, const char *path, const char *const *metadata) {
    const dp_model *model = program->model;
    DP_ARENA(scratch);
    dp_named_tensors all = {0};
    DP_TRY(DP_NEW_ITEMS(&scratch, all.tensors, model->name_count));
    DP_TRY(DP_NEW_ITEMS(&scratch, all.names, model->name_count));
    for (int i = 0; i < model->name_count; i++) {
        if (!model->names[i].is_persistent) continue;
        all.tensors[all.count] = program->weights[model->names[i].weight];
        all.names[all.count++] = model->names[i].name;
    }
    return dp_safetensors_save(path, all.names, dp_tensor_list(all.tensors, all.count), metadata,
                               0);
}

dp_status dp_program_save_state(const dp_program *program, const char *path,
                                const char *const *metadata) {
    if (!program) return dp_fail_on_null(__func__, "program");
    return dp_status_from(__func__, save(program, path, metadata));
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* A deeper model's weights would otherwise load, and give wrong results. */
static dp_status check_names(const dp_model *model, const dp_safetensors *file) {
    DP_ARENA(scratch);
    const char **known;
    DP_TRY(DP_NEW_ITEMS(&scratch, known, model->name_count));
    for (int i = 0; i < model->name_count; i++) known[i] = model->names[i].name;
    qsort(known, (size_t)model->name_count, sizeof *known, by_text);
    for (const char *const *name = dp_safetensors_names(file); *name; name++)
        if (strncmp(*name, "optimizer.", strlen("optimizer.")) != 0 &&
            !bsearch(name, known, (size_t)model->name_count, sizeof *known, by_text))
            return DP_FAIL(DP_ERROR_ARGUMENT, "the file has " DP_QUOTED ", which the program lacks",
                           *name);
    return DP_OK;
}

/* What a weight is to be loaded from. */
typedef struct source {
    const char *name;
    const dp_tensor *tensor;
} source;

static dp_status choose(source *chosen, const dp_tensor *own, const dp_safetensors *file,
                        const char *name) {
    const dp_tensor *saved = dp_safetensors_get(file, name);
    DP_TRY(dp_status_of(saved));
    const dp_dtype from = saved->impl->dtype, to = own->impl->dtype;
    const bool converts = from == to || (dp_is_floating(from) && dp_is_floating(to));
    if (!converts || !dp_same_shape(saved->impl, own->impl))
        return DP_FAIL(
            converts ? DP_ERROR_SHAPE : DP_ERROR_DTYPE,
            DP_QUOTED " is %s of shape %s in the file, but %s of shape %s in the program", name,
            dp_dtype_name(from), DP_SHAPE(saved), dp_dtype_name(to), DP_SHAPE(own));
    if (chosen->tensor &&
        (from != chosen->tensor->impl->dtype ||
         (saved->impl->numel && memcmp(saved->impl->data, chosen->tensor->impl->data,
                                       (size_t)(saved->impl->numel * dp_element_size(from))) != 0)))
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       DP_QUOTED " and " DP_QUOTED
                                 " differ in the file, but are one tensor in the program",
                       chosen->name, name);
    *chosen = (source){name, saved};
    return DP_OK;
}

/* An expanded buffer has fewer elements in memory than in its shape, and each is written once. */
static dp_status overwrite(dp_tensor *own, const dp_tensor *saved) {
    for (int dim = 0; own && dim < own->impl->ndim; dim++) {
        if (own->impl->strides[dim] || own->impl->sizes[dim] < 2) continue;
        own = dp_narrow(own, dim, 0, 1);
        saved = dp_narrow(saved, dim, 0, 1);
    }
    return dp_status_of(dp_copy_(own, saved));
}

static dp_status load(const dp_program *program, const dp_safetensors *file) {
    DP_SCOPE;
    DP_NO_GRAD;
    DP_ARENA(scratch);
    const dp_model *model = program->model;
    const dp_weight_name *end = model->names + model->name_count;
    source *sources;
    DP_TRY(DP_NEW_ITEMS(&scratch, sources, model->weight_count));
    for (const dp_weight_name *each = model->names; each < end; each++)
        if (each->is_persistent && dp_safetensors_has(file, each->name))
            DP_TRY(
                choose(&sources[each->weight], program->weights[each->weight], file, each->name));
    for (const dp_weight_name *each = model->names; each < end; each++)
        if (each->is_persistent && !sources[each->weight].tensor)
            return dp_status_of(dp_safetensors_get(file, each->name)); /* which suggests a name */
    DP_TRY(check_names(model, file));
    for (int i = 0; i < model->weight_count; i++)
        if (sources[i].tensor) DP_TRY(overwrite(program->weights[i], sources[i].tensor));
    return DP_OK;
}

dp_status dp_program_load_state(dp_program *program, const dp_safetensors *file) {
    if (!program) return dp_fail_on_null(__func__, "program");
    if (!file) return dp_fail_on_null(__func__, "file");
    return dp_status_from(__func__, load(program, file));
}
