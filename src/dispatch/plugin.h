/* Plugins, for dp_load_ops. All of this needs DP_LOCK_PLUGINS. */
#ifndef DP_DISPATCH_PLUGIN_H
#define DP_DISPATCH_PLUGIN_H

#include <libdispatch/kernel/op.h>

typedef struct dp_plugin dp_plugin;

/* Opens a plugin and registers what it has, unless that has been done. NULL on failure. */
const dp_plugin *dp_start_plugin(const char *path);

/* dp_roll_back, after which the plugins started since `mark` can be started again. */
void dp_undo_loading(uint64_t mark);

/* The kernel that a plugin exports under `name`, from the newest such plugin. NULL if no plugin
 * exports it. */
dp_boxed_kernel *dp_plugin_kernel(const char *name);

#endif
