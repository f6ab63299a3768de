/* Opening plugins. */
#include "dispatch/plugin.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/load.h"
#include "base/lock.h"
#include "dispatch/registry.h"
#include "dispatch/startup.h"
#include <libdispatch/internal/table.h>
#include <stdio.h>
#include <stdlib.h>

/* Never freed, and its module never closed: what it has registered may still be running. */
struct dp_plugin {
    void *module;
    uint64_t serial; /* of its start; 0 once that has been rolled back */
    dp_plugin *previous;
};

static dp_plugin *latest; /* under DP_LOCK_PLUGINS */

static dp_status refuse_version(const char *path, long version) {
    return DP_FAIL(DP_ERROR_FILE,
                   "%s was built for ABI version %ld, and this library has version %d; rebuild it",
                   path, version, DP_ABI_VERSION);
}

/* The loader may be the first to notice. */
static void explain_failure_to_open(const char *path) {
    static const char symbol[] = "dp_thread_of_abi_version_";
    const char *missing = strstr(dp_error_message(), symbol);
    if (missing) refuse_version(path, strtol(missing + strlen(symbol), NULL, 10));
}

static dp_status check_version(const char *path, void *module) {
    const int *version = dp_module_symbol(module, "dp_plugin_abi_version");
    if (!version)
        return DP_FAIL(
            DP_ERROR_FILE,
            "%s is not a plugin: none of its sources includes <libdispatch/kernel/plugin.h>", path);
    return *version == DP_ABI_VERSION ? DP_OK : refuse_version(path, *version);
}

static dp_plugin *open_plugin(const char *path) {
    void *module = dp_open_module(path);
    if (!module) {
        explain_failure_to_open(path);
        return NULL;
    }
    dp_plugin *plugin = latest;
    while (plugin && plugin->module != module) plugin = plugin->previous;
    if (!plugin && check_version(path, module) == DP_OK &&
        (plugin = dp_alloc_record(sizeof *plugin))) {
        *plugin = (dp_plugin){module, 0, latest};
        return latest = plugin;
    }
    dp_close_module(module);
    return plugin;
}

static dp_status start(const dp_plugin *plugin) {
    dp_library *const *operators = dp_module_symbol(plugin->module, "dp_plugin_operators");
    dp_status (*const *init)(void) = dp_module_symbol(plugin->module, "dp_plugin_init");
    if (operators) DP_TRY(dp_register_library(*operators));
    const uint32_t error_count = dp_this_thread.error_count;
    const dp_status status = init ? (*init)() : DP_OK;
    return status == DP_OK ? DP_OK : dp_failure_since(error_count, status, "its DP_PLUGIN_INIT");
}

const dp_plugin *dp_start_plugin(const char *path) {
    dp_plugin *plugin = open_plugin(path);
    if (!plugin || plugin->serial) return plugin;
    const uint64_t mark = dp_next_serial();
    plugin->serial = dp_next_serial();
    const dp_status status = start(plugin);
    if (status == DP_OK) return plugin;
    dp_undo_loading(mark);
    return DP_FAIL_NULL(status, "%s: %s", path, dp_error_message());
}

void dp_undo_loading(uint64_t mark) {
    dp_roll_back(mark);
    for (dp_plugin *each = latest; each; each = each->previous)
        if (each->serial > mark) each->serial = 0;
}

dp_boxed_kernel *dp_plugin_kernel(const char *name) {
    char symbol[256];
    if (snprintf(symbol, sizeof symbol, "dp_plugin_kernel_%s", name) >= (int)sizeof symbol)
        return NULL;
    for (const dp_plugin *each = latest; each; each = each->previous) {
        dp_boxed_kernel *const *kernel =
            each->serial ? dp_module_symbol(each->module, symbol) : NULL;
        if (kernel) return *kernel;
    }
    return NULL;
}

dp_status dp_load_plugin(const char *path) {
    if (!path || !*path)
        return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "path is %s", path ? "empty" : "NULL");
    dp_apply_environment(); /* first, so that a failure here does not undo it */
    DP_LOCKED(DP_LOCK_PLUGINS);
    return dp_start_plugin(path) ? DP_OK : dp_annotate_error(__func__);
}
