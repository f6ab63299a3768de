/* All of this folder, in a build without Jansson. */
#include <libdispatch/kernel/tensor.h>
#include <libdispatch/safetensors.h>

static void *refuse(const char *caller) {
    dp_fail_in(caller, DP_ERROR_UNSUPPORTED, "this libdispatch was built without Jansson");
    return NULL;
}

dp_safetensors *dp_safetensors_load(DP_UNUSED const char *path, DP_UNUSED unsigned flags) {
    return refuse(__func__);
}

void dp_safetensors_destroy(DP_UNUSED dp_safetensors *file) {}

dp_tensor *dp_safetensors_get(DP_UNUSED const dp_safetensors *file, DP_UNUSED const char *name) {
    return refuse(__func__);
}

bool dp_safetensors_has(DP_UNUSED const dp_safetensors *file, DP_UNUSED const char *name) {
    return refuse(__func__);
}

const char *const *dp_safetensors_names(DP_UNUSED const dp_safetensors *file) {
    return refuse(__func__);
}

dp_tensors dp_safetensors_tensors(DP_UNUSED const dp_safetensors *file) {
    refuse(__func__);
    return dp_failed_list();
}

const char *const *dp_safetensors_metadata(DP_UNUSED const dp_safetensors *file) {
    return refuse(__func__);
}

dp_status dp_safetensors_save(DP_UNUSED const char *path, DP_UNUSED const char *const *names,
                              DP_UNUSED dp_tensors tensors, DP_UNUSED const char *const *metadata,
                              DP_UNUSED unsigned flags) {
    return dp_status_of(refuse(__func__));
}
