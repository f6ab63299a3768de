#include "slots.h"

#include "json.h"
#include <dlfcn.h>
#include <libdispatch/device.h>
#include <stdio.h>

const dp_op *find_operator(const char *name) {
    dp_device_count(DP_CUDA); /* which loads the kernels, even where there is no GPU */
    if (strstr(name, "::")) return dp_find(name);
    char builtin[256];
    snprintf(builtin, sizeof builtin, "aten::%s", name);
    /* A plugin's operator hides the built-in one of its name, as it does in an expression. */
    const dp_op *op;
    for (int i = 0; (op = dp_op_at(i)); i++)
        if (strcmp(strstr(op->name, "::") + 2, name) == 0 && strcmp(op->name, builtin) != 0)
            return op;
    return dp_find(builtin);
}

const char *rule_of(const dp_kernel *kernel, dp_key key) {
    if (kernel->precedence == DP_PRECEDENCE_FALLBACK) return "fallback";
    if (kernel->precedence == DP_PRECEDENCE_NOT_IMPLEMENTED) return "stand-in";
    return kernel->key == key ? "its own" : dp_key_name(kernel->key);
}

const char *source_of(const dp_kernel *kernel) {
    if (!kernel->serial) return "built in";
    dp_function *code = kernel->boxed ? (dp_function *)kernel->boxed : kernel->typed;
    void *address;
    memcpy(&address, &code, sizeof address);
    Dl_info module;
    if (!address || !dladdr(address, &module)) return "registered";
    const char *slash = strrchr(module.dli_fname, '/');
    const char *file = slash ? slash + 1 : module.dli_fname;
    /* The library has the code for a route from a YAML file, whichever kernel that leads to. */
    return strncmp(file, "libdispatch.so", strlen("libdispatch.so")) == 0 ? "a YAML file" : file;
}

void put_kernel_members(const dp_kernel *kernel, dp_key key) {
    json_text("kernel", kernel ? kernel->name : NULL);
    json_text("rule", kernel ? rule_of(kernel, key) : NULL);
    json_text("source", kernel ? source_of(kernel) : NULL);
}
