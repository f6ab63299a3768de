/* A loaded program, and what all its instances share; see Note [Programs]. */
#ifndef DP_PROGRAM_MODEL_H
#define DP_PROGRAM_MODEL_H

#include "io/file.h"
#include "program/code.h"
#include <libdispatch/kernel/tensor.h>
#include <libdispatch/program.h>

/* One of the program's tensors, as a view of a storage's bytes. */
typedef struct dp_weight {
    int storage;
    dp_dtype dtype;
    int64_t offset; /* in bytes */
    dp_geometry geometry;
    bool is_trained; /* a parameter that needed gradients */
} dp_weight;

typedef enum dp_role { DP_PARAMETER, DP_BUFFER, DP_CONSTANT } dp_role;

/* A tied weight has several names. */
typedef struct dp_weight_name {
    const char *name;
    int weight;
    dp_role role;
    bool is_persistent; /* is in the state_dict */
} dp_weight_name;

/* A size is `scale * symbol + offset`, within the bounds. With no symbol, only the bounds hold. */
typedef struct dp_dimension {
    int symbol; /* a variable, or -1 */
    int64_t scale, offset, least, most;
    const char *text;
} dp_dimension;

typedef struct dp_program_input {
    dp_program_value described;
    const dp_exported_layout *layout;     /* NULL for a number */
    bool is_written;                      /* in place, by the code */
    dp_dimension dimensions[DP_MAX_DIMS]; /* a number's value counts as its one dimension */
} dp_program_input;

/* The variables of expressions are each input's DP_MAX_DIMS sizes, and then the symbols. */
static inline int dp_size_variable(int input, int dim) {
    return input * DP_MAX_DIMS + dim;
}

/* A condition on the inputs. One that was not understood is known to hold only for the examples. */
typedef struct dp_guard {
    dp_expression condition;
    const char *text;
} dp_guard;

/* A functional graph gives a tensor's new value as an output, which a run then copies back. */
typedef struct dp_mutation {
    int output;
    bool is_of_input;
    int target; /* an input or a weight */
} dp_mutation;

typedef struct dp_extra_file {
    const char *name, *text;
    size_t bytes;
} dp_extra_file;

/* It does not change once it is loaded. */
typedef struct dp_model {
    int32_t refcount;
    dp_arena arena; /* holds this, and all that it points to */
    dp_device device;

    dp_region graph; /* whose inputs are the host's alone */
    int value_count, variable_count;
    int most_items; /* in the lists among one instruction's arguments */

    dp_weight *weights;
    dp_weight_name *names;
    bool *is_written; /* for each storage */
    int weight_count, name_count, storage_count;
    bool writes_state;
    bool shows_offsets; /* calls as_strided, to which a storage offset matters */

    dp_program_input *inputs;
    dp_guard *guards;
    dp_program_value *outputs;
    int *returned; /* for each of `outputs`, its place among the graph's */
    dp_mutation *mutations;
    int input_count, guard_count, output_count, mutation_count;

    dp_program_operator *operators;
    dp_extra_file *extra_files;
    int operator_count, missing_count, extra_file_count;
} dp_model;

typedef struct dp_named_tensors {
    const dp_tensor **tensors;
    const char **names;
    int count;
} dp_named_tensors;

struct dp_program {
    dp_arena arena; /* holds this, and its arrays */
    dp_model *model;
    dp_tensor **storages; /* of bytes */
    dp_tensor **weights;
    dp_named_tensors listed[DP_CONSTANT]; /* by role */
    bool is_busy;                         /* in a run that writes its state */
};

/* `count` zeroed items from an arena, as a status. */
#define DP_NEW_ITEMS(arena, pointer, count)                                                        \
    dp_status_of((pointer) =                                                                       \
                     dp_arena_alloc(arena, (size_t)(count) * sizeof(__typeof__(*(pointer)))))

dp_model *dp_new_model(dp_device device);
void dp_release_model(dp_model *model);

/* An instance that has yet to be given its storages. It takes a reference to the model. */
dp_program *dp_new_program(dp_model *model);

/* Makes the weights that an instance lacks, over its storages, and lists them. */
dp_status dp_finish_program(dp_program *program);

/* For the time of a run, or of a copy. It fails if the program writes its state and is claimed. */
dp_status dp_claim_program(dp_program *program);

void dp_end_claim(dp_program *const *program);

/* Calls `end` with the claimed program, at the end of the block. */
#define DP_CLAIMED(program, end)                                                                   \
    __attribute__((cleanup(end), unused)) dp_program *const claimed = (program)

/* Finds what the code writes, and when each value can be released. */
dp_status dp_analyze_model(dp_model *model);

/* The message calls the program `path`. */
DP_COLD dp_status dp_fail_on_missing_operators(const char *path, const dp_model *model);

/* Checks a run's inputs. Gives `variables` their values, and `values` one for each input, borrowed.
 */
dp_status dp_check_inputs(const dp_model *model, dp_tensors inputs, dp_scalar *variables,
                          dp_value *values);

#endif
