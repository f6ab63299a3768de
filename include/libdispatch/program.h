/* PyTorch models, as torch.export.save writes them.
 *
 *     dp_program *model = dp_program_load("model.pt2", (dp_options){.device = dp_cuda(0)});
 *     dp_tensors outputs = dp_program_run(model, DP_TENSORS(ids, mask));
 *     dp_program_destroy(model);
 *
 * A program is the model's forward as a list of operator calls, with its weights. Each call goes
 * through the dispatcher, so autograd, autocast, overrides and the debugging tools all apply. A
 * NULL program fails a call as a NULL tensor does. In a build without zlib or Jansson, loading
 * is DP_ERROR_UNSUPPORTED. */
#ifndef LIBDISPATCH_PROGRAM_H
#define LIBDISPATCH_PROGRAM_H

#include <libdispatch/safetensors.h>

DP_BEGIN_C

/* No scope owns a program. Lists, names and descriptions that it gives last as long as it does. */
typedef struct dp_program dp_program;

/* Reads a program onto `options.device`, whichever device it was exported from. Zeroed options mean
 * the CPU, and the device is the only one that may be set. On the Meta device no weights are read.
 * Nothing in the file is unpickled or run as code. If operators are missing, the error is
 * DP_ERROR_NOT_FOUND, and lists them all. */
DP_API DP_MUST_USE dp_program *dp_program_load(const char *path, dp_options options);

/* Flags of dp_program_load_ex. */
enum {
    DP_PROGRAM_MMAP = 1, /* maps the weights where it can, with the risks of DP_SAFETENSORS_MMAP */
    DP_PROGRAM_ALLOW_MISSING = 2, /* leaves the error for missing operators to dp_program_run */
};

DP_API DP_MUST_USE dp_program *dp_program_load_ex(const char *path, dp_options options,
                                                  unsigned flags);

/* As dp_program_load, from a file's bytes. They are not needed after it returns. */
DP_API DP_MUST_USE dp_program *dp_program_load_memory(const void *data, size_t bytes,
                                                      dp_options options);

/* A second instance of the program. It has its own copy of each tensor that a run writes, such as a
 * KV cache, and shares all others. Either instance may be destroyed first. */
DP_API DP_MUST_USE dp_program *dp_program_share(dp_program *program);

/* Tensors that have other handles stay valid. NULL is ignored. */
DP_API void dp_program_destroy(dp_program *program);

/* Runs the model. Inputs and outputs are the exported ones, flattened, in order. An input that the
 * export froze, such as a bool, is left out. Any other number is a tensor without dimensions, and
 * an output of None is DP_NONE. An input with other strides than its example's is copied.
 *
 * Several threads may run a program at once, unless dp_program_writes_state: that is an error. */
DP_API DP_MUST_USE dp_tensors dp_program_run(dp_program *program, dp_tensors inputs);

/* Whether a run writes to any of the program's own tensors. */
DP_API bool dp_program_writes_state(const dp_program *program);

/* Parameters and buffers are ordinary tensors, under PyTorch's names, which the host may write to.
 * None needs gradients until the host says so. */

/* A new handle to the parameter, buffer or constant of that name. */
DP_API DP_MUST_USE dp_tensor *dp_program_get(const dp_program *program, const char *name);

/* As PyTorch's named_parameters and named_buffers, so a tied weight is listed once. The names end
 * with NULL, and are in the order of the tensors, as dp_optimizer_create takes them. */
DP_API dp_tensors dp_program_parameters(const dp_program *program);
DP_API const char *const *dp_program_parameter_names(const dp_program *program);
DP_API dp_tensors dp_program_buffers(const dp_program *program);
DP_API const char *const *dp_program_buffer_names(const dp_program *program);

/* dp_require_grad for each parameter that needed gradients as it was exported. */
DP_API dp_status dp_program_require_grad(dp_program *program);

/* Saves what the model's state_dict has, as dp_safetensors_save does with this metadata. */
DP_API DP_MUST_USE dp_status dp_program_save_state(const dp_program *program, const char *path,
                                                   const char *const *metadata);

/* Overwrites what dp_program_save_state saves, in place, converting among floating dtypes. A tied
 * weight needs only one of its names. Nothing changes if the file lacks a tensor, has one of
 * another shape, or has one that is neither the program's nor an optimiser's. */
DP_API DP_MUST_USE dp_status dp_program_load_state(dp_program *program, const dp_safetensors *file);

/* An input or an output. Later releases may add members at the end of this, and of the next. */
typedef struct dp_program_value {
    const char *name;
    dp_dtype dtype;        /* DP_ANY_DTYPE for None */
    dp_ints sizes;         /* -1 for one that varies */
    dp_ints example_sizes; /* those that it was exported with; -1 for one that depends on data */
    const char *shape;     /* for people, such as "[s0, 3, s1 <= 64]" */
    bool is_number;        /* in Python. Its tensor is on the CPU, whatever the program's device */
    int64_t example;       /* of an int */
} dp_program_value;

typedef struct dp_program_operator {
    const char *name;
    int calls;
    bool is_missing;
} dp_program_operator;

/* The one at `index`, counting from 0, or NULL past the last. Operators are in strcmp's order. */
DP_API const dp_program_value *dp_program_input_at(const dp_program *program, int index);
DP_API const dp_program_value *dp_program_output_at(const dp_program *program, int index);
DP_API const dp_program_operator *dp_program_operator_at(const dp_program *program, int index);

/* One of the `extra_files` that were given to torch.export.save, with a null after it. `bytes` may
 * be NULL. */
DP_API const char *dp_program_extra_file(const dp_program *program, const char *name,
                                         size_t *bytes);

DP_END_C

#endif
