/* What generated code does between the dispatcher and a kernel's own code. */
#ifndef LIBDISPATCH_INTERNAL_GLUE_H
#define LIBDISPATCH_INTERNAL_GLUE_H

#include <libdispatch/internal/arguments.h>
#include <libdispatch/internal/scope.h>
#include <libdispatch/internal/table.h>
#include <libdispatch/kernel/meta.h>
#include <libdispatch/kernel/target.h>

DP_BEGIN_C

/* An argument that says where a call runs: a tensor, a list of them, a device, or DP_ABSENT. */
typedef struct dp_device_argument {
    const char *name;
    dp_value value;
} dp_device_argument;

/* Fails unless all the arguments are on one device. Makes that device current, and records its
 * current stream on the tensors. */
DP_API dp_status dp_enter_shared_device(dp_device_guard *guard, const dp_device_argument *arguments,
                                        int count, dp_device *device);

/* The same for arguments on any devices: it enters the first that is of the kernel's backend. */
DP_API dp_status dp_enter_first_device(dp_context context, dp_device_guard *guard,
                                       const dp_device_argument *arguments, int count,
                                       dp_device *device);

/* A call that has no other device's key has nothing to check. */
static inline bool dp_is_cpu_call(dp_context context) {
    const dp_keys devices = DP_BACKEND_KEYS & ~DP_KEY_BIT(DP_KEY_SPARSE_CPU);
    return (context.keys & devices) == DP_KEY_BIT(DP_KEY_CPU);
}

/* Whether the kernel touches a device's memory itself, unlike a composite, which calls
 * operators. */
static inline bool dp_is_device_kernel(dp_context context) {
    return context.kernel->key < DP_KEY_AUTOGRAD_CPU && !dp_is_cpu_call(context);
}

/* Counts one more nested kernel from outside the library, until the end of the block. If the
 * nesting is so deep that a kernel must be recursing without end, `name` is false and the error is
 * set. */
#define DP_NEST(name, context)                                                                     \
    __attribute__((cleanup(dp_unnest))) const bool(name) = dp_nest(context)
DP_API bool dp_nest(dp_context context);
DP_API void dp_unnest(const bool *has_nested);

#define DP_NEW_RESULT dp_target_of(NULL, false)

/* Note [Kernels get a safe output]
 * A kernel with a meta function writes to a dense tensor that overlaps no input, with the shape,
 * dtype and order of dimensions that the meta function gave. dp_output_for gives the kernel the
 * target if the target is such a tensor, and otherwise a new tensor, whose elements dp_deliver then
 * moves to the target. So no kernel has to handle strides, aliasing or resizing in its output, and
 * a call that is refused leaves its target as it was. */
DP_API dp_tensor *dp_output_for(dp_target target, const dp_spec *spec, dp_device device,
                                const dp_device_argument *inputs, int input_count);

/* For an operator with a meta function that writes to arguments, whose bits are set in `written`.
 * Fails if their elements overlap, and replaces each input that may overlap them with a copy. */
DP_API dp_status dp_separate_written(dp_device_argument *arguments, int count, uint32_t written);

/* For an out variant with several results. Writes to none of `outs` unless each of them can take
 * its result. */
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

/* Bumps the version counter of each tensor in a written argument. A kernel above the backend keys
 * skips this, because the calls that it makes bump the counters. */
static inline void dp_bump_versions(dp_context context, dp_value argument) {
    if (dp_highest_key(context.keys) >= DP_KEY_AUTOGRAD_CPU) return;
    const dp_tensors written = dp_tensors_in(&argument);
    for (int i = 0; i < written.count; i++)
        if (written.tensors[i] != DP_NONE) dp_bump_version(written.tensors[i]);
}

DP_END_C

#endif
