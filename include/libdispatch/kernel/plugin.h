/* For plugins: shared objects that dp_load_plugin opens.
 *
 * Including this marks the object as a plugin, built for this ABI version. dispatch_add_ops() on a
 * MODULE library does so itself, and exports the operators. */
#ifndef LIBDISPATCH_KERNEL_PLUGIN_H
#define LIBDISPATCH_KERNEL_PLUGIN_H

#include <libdispatch/kernel/op.h>

#ifdef __cplusplus
#define DP_PLUGIN_EXPORT extern "C" DP_API
#else
#define DP_PLUGIN_EXPORT DP_API
#endif

DP_PLUGIN_EXPORT __attribute__((weak)) const int dp_plugin_abi_version = DP_ABI_VERSION;

/* `dp_status function(void)` runs once, after the plugin's operators are registered. If the
 * function fails, those operators and the kernels that it has registered are removed again. Other
 * threads may be waiting for the function, so it must not wait for a thread that calls the
 * library. */
#define DP_PLUGIN_INIT(function)                                                                   \
    DP_PLUGIN_EXPORT dp_status (*const dp_plugin_init)(void) = (function)

/* Lets a file that dp_load_ops reads route a key to a boxed kernel, by its name. */
#define DP_PLUGIN_KERNEL(function)                                                                 \
    DP_PLUGIN_EXPORT dp_boxed_kernel *const dp_plugin_kernel_##function = (function)

#endif
