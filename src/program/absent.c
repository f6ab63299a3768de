/* All of this folder, in a build without zlib or Jansson. No program can exist, so each function
 * fails as the loaders do. */
#include <libdispatch/kernel/tensor.h>
#include <libdispatch/program.h>

static void *refuse(const char *caller) {
    dp_fail_in(
        caller, DP_ERROR_UNSUPPORTED,
        "this libdispatch was built without zlib or without Jansson, and programs need both");
    return NULL;
}

static dp_tensors refuse_list(const char *caller) {
    refuse(caller);
    return dp_failed_list();
}

void dp_program_destroy(DP_UNUSED dp_program *program) {}

dp_program *dp_program_load(DP_UNUSED const char *path, DP_UNUSED dp_options options) {
    return refuse(__func__);
}

dp_program *dp_program_load_ex(DP_UNUSED const char *path, DP_UNUSED dp_options options,
                               DP_UNUSED unsigned flags) {
    return refuse(__func__);
}

dp_program *dp_program_load_memory(DP_UNUSED const void *data, DP_UNUSED size_t bytes,
                                   DP_UNUSED dp_options options) {
    return refuse(__func__);
}

dp_program *dp_program_share(DP_UNUSED dp_program *program) {
    return refuse(__func__);
}

dp_tensors dp_program_run(DP_UNUSED dp_program *program, DP_UNUSED dp_tensors inputs) {
    return refuse_list(__func__);
}

bool dp_program_writes_state(DP_UNUSED const dp_program *program) {
    return refuse(__func__);
}

dp_tensor *dp_program_get(DP_UNUSED const dp_program *program, DP_UNUSED const char *name) {
    return refuse(__func__);
}

dp_tensors dp_program_parameters(DP_UNUSED const dp_program *program) {
    return refuse_list(__func__);
}

const char *const *dp_program_parameter_names(DP_UNUSED const dp_program *program) {
    return refuse(__func__);
}

dp_tensors dp_program_buffers(DP_UNUSED const dp_program *program) {
    return refuse_list(__func__);
}

const char *const *dp_program_buffer_names(DP_UNUSED const dp_program *program) {
    return refuse(__func__);
}

dp_status dp_program_require_grad(DP_UNUSED dp_program *program) {
    return dp_status_of(refuse(__func__));
}

dp_status dp_program_save_state(DP_UNUSED const dp_program *program, DP_UNUSED const char *path,
                                DP_UNUSED const char *const *metadata) {
    return dp_status_of(refuse(__func__));
}

dp_status dp_program_load_state(DP_UNUSED dp_program *program,
                                DP_UNUSED const dp_safetensors *file) {
    return dp_status_of(refuse(__func__));
}

const dp_program_value *dp_program_input_at(DP_UNUSED const dp_program *program,
                                            DP_UNUSED int index) {
    return refuse(__func__);
}

const dp_program_value *dp_program_output_at(DP_UNUSED const dp_program *program,
                                             DP_UNUSED int index) {
    return refuse(__func__);
}

const dp_program_operator *dp_program_operator_at(DP_UNUSED const dp_program *program,
                                                  DP_UNUSED int index) {
    return refuse(__func__);
}

const char *dp_program_extra_file(DP_UNUSED const dp_program *program, DP_UNUSED const char *name,
                                  DP_UNUSED size_t *bytes) {
    return refuse(__func__);
}
