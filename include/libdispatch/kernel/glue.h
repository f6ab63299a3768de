/* What generated code does between the dispatcher and a written kernel. */
#ifndef LIBDISPATCH_KERNEL_GLUE_H
#define LIBDISPATCH_KERNEL_GLUE_H

#include <libdispatch/kernel/backend.h>
#include <libdispatch/kernel/op.h>
#include <libdispatch/kernel/scope.h>

DP_BEGIN_C

/* The quick checks of a typed call. What fails them takes the boxed route, which mends the argument
 * or says what is wrong with it. */

static inline bool dp_has_tag(dp_value value, uint32_t tags) {
    return (uint32_t)value.tag < 32 && (DP_TAG_BIT(value.tag) & tags);
}

static inline bool dp_is_scalar(dp_value value) {
    return dp_has_tag(value, DP_SCALAR_TAGS);
}

static inline bool dp_is_ints(dp_value value) {
    return value.tag == DP_TAG_INTS && value.count >= 0 && (value.ints || !value.count);
}

static inline bool dp_is_scalars(dp_value value) {
    if (value.tag != DP_TAG_SCALARS || value.count < 0 || (value.count && !value.scalars))
        return false;
    for (int i = 0; i < value.count; i++)
        if (!dp_is_scalar(value.scalars[i])) return false;
    return true;
}

/* Whether a number cannot have been computed from DP_INVALID_SIZE. Nearly all are so. */
static inline bool dp_is_plain_int(int64_t integer) {
    return integer > -(1 << 16);
}

static inline bool dp_is_plain_scalar(dp_value value) {
    if (value.tag == DP_TAG_FLOAT)
        return value.integer != dp_float((double)DP_INVALID_SIZE).integer;
    return dp_is_scalar(value) && dp_is_plain_int(value.integer);
}

static inline bool dp_is_plain_ints(dp_value value) {
    if (!dp_is_ints(value)) return false;
    for (int i = 0; i < value.count; i++)
        if (!dp_is_plain_int(value.ints[i])) return false;
    return true;
}

static inline bool dp_is_plain_scalars(dp_value value) {
    if (!dp_is_scalars(value)) return false;
    for (int i = 0; i < value.count; i++)
        if (!dp_is_plain_scalar(value.scalars[i])) return false;
    return true;
}

static inline bool dp_is_list_of_tensors(dp_value value, bool may_be_none) {
    if (value.tag != DP_TAG_TENSORS || value.count < 0 || (value.count && !value.tensors))
        return false;
    for (int i = 0; i < value.count; i++)
        if (!value.tensors[i] || (value.tensors[i] == DP_NONE && !may_be_none)) return false;
    return true;
}

static inline bool dp_is_tensors(dp_value value) {
    return dp_is_list_of_tensors(value, false);
}

static inline bool dp_is_optional_tensors(dp_value value) {
    return dp_is_list_of_tensors(value, true);
}

static inline bool dp_is_layout(int64_t number) {
    return number == DP_STRIDED || number == DP_SPARSE_COO;
}

static inline bool dp_is_memory_format(int64_t number) {
    return number == DP_CONTIGUOUS_FORMAT || number == DP_PRESERVE_FORMAT;
}

static inline bool dp_is_device(dp_device device) {
    return device.type == DP_CPU ? !device.index : dp_check_device(device) == DP_OK;
}

static inline bool dp_is_options(dp_options options) {
    return (!options.dtype || dp_is_dtype(options.dtype)) &&
           (!options.layout || dp_is_layout(options.layout)) &&
           (!options.device.type || dp_is_device(options.device));
}

static inline dp_keys dp_keys_of_optional(const dp_tensor *tensor) {
    return tensor == DP_NONE ? 0 : dp_keys_of(tensor);
}

static inline dp_keys dp_keys_of_list(dp_tensors list) {
    dp_keys keys = 0;
    for (int i = 0; i < list.count; i++) keys |= dp_keys_of_optional(list.tensors[i]);
    return keys;
}

static inline dp_keys dp_keys_of_device(dp_device device) {
    return device.type ? DP_KEY_BIT(device.type) : 0;
}

/* Of tensors, borrowed or owned. */
static inline bool dp_is_list(dp_value value) {
    return value.tag == DP_TAG_TENSORS || value.tag == DP_TAG_OWNED_TENSORS;
}

/* The tensors in any value, which may be none. Those in a `Tensor?[]` may be DP_NONE. */
static inline dp_tensors dp_tensors_in(const dp_value *value) {
    if (dp_is_list(*value)) return dp_tensor_list(value->tensors, value->count);
    return dp_tensor_list((const dp_tensor *const *)&value->tensor, value->tag == DP_TAG_TENSOR);
}

static inline dp_tensor *dp_unbox_tensor(dp_value value) {
    return dp_is_absent(value) ? DP_NONE : value.tensor;
}

static inline dp_tensors dp_unbox_list(dp_value value) {
    return dp_is_list(value) ? value : dp_failed_list();
}

static inline dp_generator *dp_unbox_generator(dp_value value) {
    return dp_is_absent(value) ? DP_DEFAULT_GENERATOR : value.generator;
}

/* Four initialisers, for an array of boxed arguments. */
#define DP_BOX_OPTIONS(options)                                                                    \
    dp_dtype_value((options).dtype), dp_layout_value((options).layout),                            \
        dp_device_value((options).device), (options).pin_memory ? dp_bool(true) : DP_ABSENT

/* From the four boxed arguments that start at `values`. */
static inline dp_options dp_unbox_options(const dp_value *values) {
    const dp_options options = {(dp_dtype)values[0].integer, (dp_layout)values[1].integer,
                                values[2].device, values[3].integer != 0};
    return options;
}

static inline bool dp_is_text(const char *string, const char *text) {
    return string && strcmp(string, text) == 0;
}

/* Fails unless `string` is NULL or among `choices`, which end with NULL. */
DP_API dp_status dp_check_choice(const char *name, const char *string, const char *const *choices);

/* An argument that says where a call runs: a tensor, a list of them, a device, or DP_ABSENT. */
typedef struct dp_placed {
    const char *name;
    dp_value value;
} dp_placed;

/* Finds the one device that the arguments share, enters it, and records its stream on them. */
DP_API dp_status dp_enter_shared_device(dp_device_guard *guard, const dp_placed *arguments,
                                        int count, dp_device *device);

/* A call that has no other device's key has nothing to check. */
static inline bool dp_is_cpu_call(dp_context context) {
    const dp_keys devices = DP_BACKEND_KEYS & ~DP_KEY_BIT(DP_KEY_SPARSE_CPU);
    return (context.keys & devices) == DP_KEY_BIT(DP_KEY_CPU);
}

/* Whether the kernel touches a device's memory itself, where a composite calls operators. */
static inline bool dp_is_device_kernel(dp_context context) {
    return context.kernel->key < DP_KEY_AUTOGRAD_CPU && !dp_is_cpu_call(context);
}

/* Counts the kernels from outside the library that a thread is in, to the end of the block. `name`
 * is false, and the error set, if they are so many that one must be calling itself without end. */
#define DP_NEST(name, context)                                                                     \
    __attribute__((cleanup(dp_unnest))) const bool(name) = dp_nest(context)
DP_API bool dp_nest(dp_context context);
DP_API void dp_unnest(const bool *has_nested);

/* What a meta function says of a result. */
typedef struct dp_spec {
    dp_dtype dtype;
    int ndim;
    int64_t sizes[DP_MAX_DIMS];
} dp_spec;

/* Too many sizes are an error once the meta function has returned. */
static inline dp_spec dp_spec_of(dp_ints sizes, dp_dtype dtype) {
    dp_spec spec = {dtype, sizes.count, {0}};
    for (int dim = 0; dim < sizes.count && dim < DP_MAX_DIMS; dim++)
        spec.sizes[dim] = sizes.ints[dim];
    return spec;
}

/* Where a result goes: into `self` for an in-place form, into `out` for an out form, and with a
 * NULL tensor into a new one. */
typedef struct dp_target {
    dp_tensor *tensor;
    bool is_out;
} dp_target;

static inline dp_target dp_target_of(dp_tensor *tensor, bool is_out) {
    const dp_target target = {tensor, is_out};
    return target;
}

#define DP_NEW_RESULT dp_target_of(NULL, false)

/* Note [Kernels get a safe output]
 * A kernel with a meta function writes to a contiguous tensor of the right shape and dtype that
 * overlaps no input. dp_output_for gives it the target where that is such a tensor, and otherwise a
 * new one, whose elements dp_deliver then moves to the target. So no kernel minds strides, aliasing
 * or resizing in its output, and a call that is refused leaves its target as it was. */
DP_API dp_tensor *dp_output_for(dp_target target, const dp_spec *spec, dp_device device,
                                const dp_placed *inputs, int input_count);

/* Ends a call that has computed `output`, or passes a NULL on. Returns the operator's result, and
 * releases `output` unless that is it. An `out` with no elements takes the output's shape. */
DP_API dp_tensor *dp_deliver(dp_target target, dp_tensor *output);

/* For an out form with several results. Writes to none of `outs` unless each can take its own. */
DP_API dp_status dp_deliver_all(dp_tensor *const *outs, dp_tensor *const *outputs, int count);

/* dp_deliver, for a caller whose scope is about to end. */
static inline dp_tensor *dp_finish(dp_target target, dp_tensor *output) {
    return target.tensor ? dp_deliver(target, output) : dp_escape_result(output);
}

/* Puts a copy in the place of each result that shares memory with an argument or with another
 * result, unless the schema declares an alias. A result that cannot be copied becomes a failure. */
DP_API void dp_copy_aliases(const dp_op *op, const dp_value *arguments, dp_value *results);

/* dp_escape for each new tensor or list among an operator's results. If one of them is a failure,
 * all become NULL tensors. */
DP_API dp_status dp_escape_results(const dp_op *op, dp_value *results);

/* Counts a kernel's write to an argument. Above the backends, the calls that it makes have. */
static inline void dp_count_write(dp_context context, dp_value argument) {
    if (dp_highest_key(context.keys) >= DP_KEY_AUTOGRAD_CPU) return;
    const dp_tensors written = dp_tensors_in(&argument);
    for (int i = 0; i < written.count; i++)
        if (written.tensors[i] != DP_NONE) dp_note_write(written.tensors[i]);
}

DP_END_C

#endif
