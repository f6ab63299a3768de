/* Operators by name, and the keys that choose their kernels. */
#ifndef LIBDISPATCH_DISPATCH_H
#define LIBDISPATCH_DISPATCH_H

#include <libdispatch/error.h>
#include <libdispatch/value.h>

DP_BEGIN_C

/* An operator. It lasts as long as the process. */
typedef struct dp_op dp_op;

/* The operator with a full name such as "aten::add.Tensor". */
DP_API DP_MUST_USE const dp_op *dp_find(const char *name);

/* The operator at `index`, counting from 0, or NULL past the last operator. */
DP_API const dp_op *dp_op_at(int index);

DP_API const char *dp_op_name(const dp_op *op);
DP_API const char *dp_op_schema(const dp_op *op);
DP_API const char *dp_op_doc(const dp_op *op);
DP_API int dp_op_result_count(const dp_op *op);

/* Calls `op` with `arguments` in the order of its schema, where `dtype`, `layout`, `device` and
 * `pin_memory` are four values and `out` comes last. The arguments are checked against the schema.
 * The schema's defaults replace DP_DEFAULT and any arguments that are left off the end.
 * `result_count` is the capacity of `results`. Tensors among the results are owned as they would be
 * after the typed call; after a failure each result is a NULL tensor. A NULL `op` fails as a NULL
 * tensor does. */
DP_API DP_MUST_USE dp_status dp_call(const dp_op *op, const dp_value *arguments, int argument_count,
                                     dp_value *results, int result_count);

/* Opens a plugin, as dlopen would find it, and registers its operators and kernels. A plugin that
 * was built for another ABI version is refused. Loading a plugin again does nothing, and a plugin
 * is never unloaded. A program that links libdispatch statically cannot load plugins. */
DP_API DP_MUST_USE dp_status dp_load_plugin(const char *path);

/* Applies a YAML file of operators, wholly or not at all: loads the plugins that it names, defines
 * its new operators, and routes keys to the kernels that it names. DISPATCH_OPS=path does this at
 * the first call of an operator. */
DP_API DP_MUST_USE dp_status dp_load_ops(const char *path);

/* Of the keys that a call carries, the highest key picks the kernel. */
typedef enum dp_key {
    DP_KEY_CPU = DP_CPU,
    DP_KEY_CUDA = DP_CUDA,
    DP_KEY_META = DP_META,
    DP_KEY_PRIVATE_USE_1 = DP_PRIVATE_USE_1,

    DP_KEY_SPARSE_CPU = 8 + DP_CPU,
    DP_KEY_SPARSE_CUDA = 8 + DP_CUDA,

    DP_KEY_AUTOGRAD_CPU = 16 + DP_CPU,
    DP_KEY_AUTOGRAD_CUDA = 16 + DP_CUDA,
    DP_KEY_AUTOGRAD_META = 16 + DP_META,
    DP_KEY_AUTOGRAD_PRIVATE_USE_1 = 16 + DP_PRIVATE_USE_1,

    DP_KEY_AUTOCAST = 24,

    /* Each call carries these three keys, and they fall through unless dp_set_checks has switched
     * them on. */
    DP_KEY_CHECK_SYNC = 40,
    DP_KEY_CHECK_CPU,
    DP_KEY_CHECK_NAN,

    /* Released handles carry this key, which fails the call before any kernel runs. */
    DP_KEY_CHECK_LEAKS,

    /* A thread's calls carry this key during a capture, so that the CUDA graph learns which tensors
     * they use. */
    DP_KEY_CAPTURE = 46,

    /* Tensors over read-only memory carry this key, whose fallback refuses a write to them. Views
     * that autograd did not record carry it too, because a write to such a view cannot be
     * recorded. */
    DP_KEY_READ_ONLY = 47,

    /* Modes, which dp_claim_mode hands out. The library uses none of them itself. */
    DP_KEY_FIRST_USER_MODE = 48,
    DP_KEY_LAST_USER_MODE = 63,

    /* Alias keys. No call carries an alias key. A kernel that is registered on an alias key fills
     * several slots of the dispatch table. */
    DP_KEY_AUTOGRAD,
    DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD,
    DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD,
} dp_key;

/* A set of keys. */
typedef uint64_t dp_keys;

#define DP_KEY_BIT(key) ((dp_keys)1 << (key))
#define DP_BACKEND_KEYS ((dp_keys)0x00ffff)
#define DP_SPARSE_KEYS ((dp_keys)0x00ff00) /* a subset of DP_BACKEND_KEYS */
#define DP_AUTOGRAD_KEYS ((dp_keys)0xff0000)
#define DP_CHECK_KEYS ((dp_keys)0x3f << DP_KEY_CHECK_SYNC) /* with room for two more */

/* The name that ops.yaml and the trace use, such as "AutogradCUDA". NULL if `key` is invalid. */
DP_API const char *dp_key_name(dp_key key);

/* Each call on this thread carries `(its arguments' keys | included) & ~excluded`. The setters
 * return the set that they replace. They ignore the keys that are the library's to set: the
 * backends', DP_KEY_CHECK_LEAKS, DP_KEY_CAPTURE and DP_KEY_READ_ONLY. */
DP_API dp_keys dp_included_keys(void);
DP_API dp_keys dp_excluded_keys(void);
DP_API dp_keys dp_set_included_keys(dp_keys keys);
DP_API dp_keys dp_set_excluded_keys(dp_keys keys);

static inline void dp_set_included_keys_at(const dp_keys *keys) {
    dp_set_included_keys(*keys);
}

static inline void dp_set_excluded_keys_at(const dp_keys *keys) {
    dp_set_excluded_keys(*keys);
}

/* `DP_INCLUDE_KEYS(keys);` adds to the included keys until the end of the block. DP_EXCLUDE_KEYS
 * adds to the excluded keys in the same way. */
#define DP_INCLUDE_KEYS(keys)                                                                      \
    DP_GUARD(dp_keys, dp_set_included_keys(dp_included_keys() | (keys)), dp_set_included_keys_at)
#define DP_EXCLUDE_KEYS(keys)                                                                      \
    DP_GUARD(dp_keys, dp_set_excluded_keys(dp_excluded_keys() | (keys)), dp_set_excluded_keys_at)

DP_END_C

#endif
