/* Note [Hooks]
 * A layer links only to the layers beneath it. Where it needs a higher layer, it calls through this
 * table, which src/hooks.c fills in above them all. The table is constant data, so no constructor
 * has to run first, or to survive a static link. */
#ifndef DP_BASE_HOOKS_H
#define DP_BASE_HOOKS_H

#include "base/watch.h"

typedef struct dp_hook_table {
    /* src/device and src/tensor, when a thread or a dp_thread_state ends. */
    void (*end_scopes)(dp_scope depth);
    void (*drop_own_streams)(void);
    void (*leave_quarantine)(void);

    /* src/tensor, for dp_empty_cache. */
    void (*free_surplus_handles)(void);

    /* src/tensor, for the memory that a CUDA graph holds. */
    dp_tensor *(*new_tensor)(dp_ints sizes, dp_dtype dtype, dp_device device);
    dp_tensor *(*new_detached)(const dp_tensor *tensor);
    dp_tensor *(*keep)(dp_tensor *tensor);
    void (*release)(dp_tensor *tensor);

    /* src/dispatch: applies the environment's variables once, which may register a backend. */
    void (*start_up)(void);

    /* The built-in operators, two of which the dispatcher itself calls. */
    struct dp_library *built_in_operators;
    dp_tensor *(*clone)(const dp_tensor *tensor);
    dp_tensor *(*to)(const dp_tensor *tensor, dp_options options);

    /* src/autograd: the Autograd kernels of an operator that is defined at run time. */
    dp_boxed_kernel *autograd_missing, *autograd_out;

    /* src/yaml */
    dp_status (*load_ops)(const char *path);

    /* src/debug and src/profile; debug/hooks.h says what each of these does. */
    void (*read_debug_settings)(void);
    void (*note_path)(const char *words);
    dp_status (*watch_work)(const dp_work *work, dp_status (*run)(void *), void *context);
    dp_boxed_kernel *watch_kernel;
    const dp_kernel *(*debug_fallback)(dp_key key);
    void (*watch_failure)(const char *name, const char *cause, bool is_passed_on);
    dp_tensor *(*watch_handle)(const dp_impl *impl);
    void (*retire_handle)(dp_tensor *handle);
    dp_status (*fail_on_tracked)(const char *caller, const char *name, const dp_tensor *handle);
    void (*free_later)(void *memory);
    void (*count_bytes)(dp_device device, int64_t bytes);
    char *(*describe_forward_call)(void);
    dp_status (*watch_gradients)(const dp_tensor *const *given, const dp_tensor *const *made);
    void (*watch_backward)(dp_tensors roots);
} dp_hook_table;

extern DP_HIDDEN const dp_hook_table dp_hooks;

#endif
