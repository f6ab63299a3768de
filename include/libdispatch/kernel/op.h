/* Operators and their kernels, and redispatching a boxed call. */
#ifndef LIBDISPATCH_KERNEL_OP_H
#define LIBDISPATCH_KERNEL_OP_H

#include <libdispatch/kernel/base.h>

DP_BEGIN_C

#define DP_KEY_COUNT 64
#define DP_MAX_ARGUMENTS 32
#define DP_MAX_RESULTS 16

typedef struct dp_kernel dp_kernel;

/* Any function. Each is cast back to its real type before it is called. */
typedef void dp_function(void);

/* How a kernel was reached. */
typedef struct dp_context {
    const dp_kernel *kernel;
    dp_keys keys; /* the highest of these keys chose the kernel */
} dp_context;

/* A kernel for any operator. It gets every argument of the schema, checked. */
typedef dp_status dp_boxed_kernel(const dp_op *op, dp_context context, const dp_value *arguments,
                                  dp_value *results);

typedef enum dp_precedence {
    DP_PRECEDENCE_OWN,
    DP_PRECEDENCE_FALLBACK,
    DP_PRECEDENCE_NOT_IMPLEMENTED, /* used only if the operator has no Autograd kernel */
} dp_precedence;

/* A kernel has either `typed` or `boxed`, and serves both typed and boxed calls. A kernel with
 * neither is a fallthrough. Among an operator's built-in kernels, it instead names a kernel that
 * has not been loaded or built. */
struct dp_kernel {
    const char *name;
    dp_key key;
    dp_function *typed; /* takes a dp_context, then the parameters of the operator's C function */
    dp_boxed_kernel *boxed;
    dp_function *body; /* the kernel's own code, where `typed` is the operator's generated glue */
    void *user;
    uint64_t serial; /* counts registrations at run time; 0 for a built-in kernel */
    dp_precedence precedence;
};

#define DP_TAG_BIT(tag) (1U << (tag))
#define DP_SCALAR_TAGS (DP_TAG_BIT(DP_TAG_BOOL) | DP_TAG_BIT(DP_TAG_INT) | DP_TAG_BIT(DP_TAG_FLOAT))

/* An argument or a result in a schema. */
typedef struct dp_parameter {
    const char *name;
    const char *type;        /* as the schema spells it */
    uint32_t tags;           /* a DP_TAG_BIT for each tag that the parameter accepts */
    int32_t repeat;          /* N in `int[N]`: one int stands for a list of that many */
    bool written;            /* `Tensor(a!)` */
    bool keyword;            /* comes after the `*` */
    bool has_optional_items; /* `Tensor?[]` */
    bool has_default;
    dp_value default_value;
} dp_parameter;

/* Unpacks boxed arguments for a typed kernel. */
typedef dp_status dp_unboxer(dp_context context, const dp_value *arguments, dp_value *results);

/* What an operator asks of its arguments' devices. */
typedef enum dp_device_rule {
    DP_ONE_DEVICE,
    DP_ONE_DEVICE_BUT_SCALARS, /* tensors without dimensions may stay on the CPU */
    DP_MIXED_DEVICES,
} dp_device_rule;

/* A boxed kernel may read the schema's parameters and their counts. The rest is the library's. */
struct dp_op {
    const struct dp_table *table;
    const struct dp_library *library;
    const char *name, *schema, *doc;
    const dp_parameter *arguments, *results;
    const dp_kernel *kernels; /* built in, and so older than any that is registered */
    int argument_count, result_count, kernel_count;
    dp_device_rule devices;
    bool is_constant;     /* `derivative: none` */
    bool draws;           /* random numbers, from a generator that is not among its arguments */
    uint64_t fingerprint; /* of the fields of its entry that were compiled */
    dp_unboxer *unbox;    /* NULL if it was defined at run time */
    /* Typed kernels that check the arguments, prepare the output and then call a `body`. `glue` is
     * for a pointwise kernel or a kernel with a meta function. `plain_glue` is for a kernel with
     * the operator's own signature. */
    dp_function *glue, *plain_glue;

    struct dp_registration *registrations; /* newest first */
    const struct dp_call_observer *observer;
    struct dp_table *newest_table;
    dp_op *next_resolved; /* among the operators that have had a table */
};

/* Whether the value is a list of tensors, borrowed or owned. */
static inline bool dp_is_list(dp_value value) {
    return value.tag == DP_TAG_TENSORS || value.tag == DP_TAG_OWNED_TENSORS;
}

/* The tensors in a value of any tag, as a list that may be empty. The items of a `Tensor?[]` may be
 * DP_NONE. */
static inline dp_tensors dp_tensors_in(const dp_value *value) {
    if (dp_is_list(*value)) return dp_tensor_list(value->tensors, value->count);
    return dp_tensor_list((const dp_tensor *const *)&value->tensor, value->tag == DP_TAG_TENSOR);
}

static inline dp_key dp_highest_key(dp_keys keys) {
    return (dp_key)(63 - __builtin_clzll(keys));
}

/* The keys below the key that chose the running kernel. There are no keys below a backend's key,
 * because no other backend could read its tensors. */
static inline dp_keys dp_keys_below(dp_context context) {
    const dp_keys highest = DP_KEY_BIT(dp_highest_key(context.keys));
    return highest & DP_BACKEND_KEYS ? 0 : context.keys & (highest - 1);
}

/* Dispatches a boxed call on `keys`. `arguments` has every argument of the schema, already checked.
 * A kernel passes `dp_keys_below(context)` to redispatch its call to the next key. */
DP_API dp_status dp_redispatch(const dp_op *op, dp_keys keys, const dp_value *arguments,
                               dp_value *results);

/* Runs what would have run had the calling kernel not been registered: an older kernel on its key,
 * or else the next key's. `arguments` has every argument of the schema, and may differ from the
 * arguments that the calling kernel was given. */
DP_API dp_status dp_call_beneath(const dp_op *op, dp_context context, const dp_value *arguments,
                                 dp_value *results);

DP_END_C

#endif
