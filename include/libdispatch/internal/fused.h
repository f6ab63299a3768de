/* The engine behind `rowwise` entries, and behind the `pointwise` entries that are more than one
 * expression of a few tensors.
 *
 * Note [Passes]
 * A body sees its operands as rows. The generator cuts it into passes, since whatever uses a row's
 * sum must wait for the whole row. An odd pass visits every element, and an even pass computes the
 * values that a row has only one of. A pass is a list of steps, which load, compute, reduce and
 * store values in numbered slots. On the CPU a slot is a block of an operand or of a buffer, and
 * the engine walks the list, in which generated loops both compute and reduce. On CUDA a slot is
 * registers, and the list is one generated function. A gradient is a body like any other, whose
 * results the engine sums to their inputs' shapes. */
#ifndef LIBDISPATCH_INTERNAL_FUSED_H
#define LIBDISPATCH_INTERNAL_FUSED_H

#include <libdispatch/internal/arithmetic.h>
#include <libdispatch/internal/glue.h>
#include <libdispatch/kernel/cpu.h>
#include <libdispatch/random.h>

DP_BEGIN_C

/* The generator has the same limits. A gradient's tensors are the entry's, two for each result, and
 * the random state, and it has a result for each of the entry's tensors. */
enum {
    DP_MAX_FUSED_TENSORS = 32,
    DP_MAX_FUSED_SCALARS = 16,
    DP_MAX_FUSED_RESULTS = 12,
    DP_MAX_LOADS = 64,
    DP_MAX_SLOTS = 160,
    DP_MAX_UNIFORMS = 128,
};

typedef enum dp_source { DP_COMPUTED, DP_FROM_TENSOR, DP_FROM_INDEX, DP_FROM_RANDOM } dp_source;

typedef struct dp_slot {
    dp_source source;
    int which;      /* tensor, dimension or draw */
    int shift;      /* 1 + the uniform by which the row is rolled, or 0 */
    dp_dtype dtype; /* DP_ANY_DTYPE stands for the compute type */
    uint32_t users; /* a bit for each result that needs it */
    bool is_per_row;
    bool is_kept; /* a later pass reads it */
} dp_slot;

/* Some columns of some rows, as the CPU's steps get them. A slot's columns are adjacent. */
typedef struct dp_fused_tile {
    int rows, columns;
    int64_t column;    /* the first */
    dp_number *totals; /* for each reduction, each row's so far; see fused/lanes.h */
    char *data[DP_MAX_SLOTS];
    int64_t pitches[DP_MAX_SLOTS]; /* the bytes from one row to the next */
} dp_fused_tile;

typedef void dp_step_loop(const dp_fused_tile *tile, const dp_number *uniforms);

#define DP_STEP_VARIANTS(name)                                                                     \
    DP_CPU_VARIANTS(name, (const dp_fused_tile *tile, const dp_number *uniforms),                  \
                    (tile, uniforms, DP_MATH_MODE))
#define DP_ONE_STEP_VARIANT(name) static dp_step_loop *const name##_variants[] = {name, name, name}

typedef enum dp_step_kind {
    DP_STEP_LOAD,
    DP_STEP_COMPUTE,
    DP_STEP_STORE,
    DP_STEP_FAULT, /* fails the call if a bool is true: an integer was divided by 0 */
    DP_STEP_SUM, /* this and the rest finish the totals that the loops of the last pass have left */
    DP_STEP_MEAN,
    DP_STEP_AMAX,
    DP_STEP_AMIN,
} dp_step_kind;

typedef struct dp_step {
    dp_step_kind kind;
    int pass;
    uint32_t users;
    int slot;   /* that it loads, stores, tests or puts a total in */
    int target; /* the result of a store, or the number of a reduction */
    /* Of a store: no loop reads an input after the loop that computes the slot. */
    bool is_last;
    dp_step_loop *const *f32, *const *f64; /* for each instruction set */
} dp_step;

/* What the values that are the same throughout a call are computed from. */
typedef struct dp_fused_facts {
    const dp_scalar *scalars;
    dp_ints sizes;
    int64_t length;                        /* of a row */
    int64_t extents[DP_MAX_FUSED_TENSORS]; /* each tensor's last size; 0 if it is absent */
    uint32_t are_integers, are_bools;      /* a bit for each tensor */
} dp_fused_facts;

/* `dim` may count from the end, and is in range. */
static inline int64_t dp_size_in(const dp_fused_facts *facts, int dim) {
    if (facts->sizes.count == 0) return 1;
    return facts->sizes.ints[dim < 0 ? dim + facts->sizes.count : dim];
}

/* The bits that `~` flips. */

static inline int64_t dp_ones_of_tensor(const dp_fused_facts *facts, int index) {
    return facts->are_bools >> index & 1 ? 1 : -1;
}

static inline int64_t dp_ones_of_scalar(const dp_fused_facts *facts, int index) {
    return facts->scalars[index].tag == DP_TAG_BOOL ? 1 : -1;
}

typedef struct dp_fused_plan {
    /* Sets the uniforms, of which the first `real_count` are doubles and the others integers. */
    void (*prepare)(const dp_fused_facts *facts, dp_number *uniforms);
    const dp_slot *slots; /* the first `load_count` are not computed */
    const dp_step *steps;
    int real_count, slot_count, load_count, step_count, total_count;
    int fault; /* 1 + the uniform that is true after a division by 0, or 0 */
    bool has_extrema, may_fault;
} dp_fused_plan;

typedef struct dp_fused_result {
    const char *name;
    int tensor;     /* that it is written to, or is the gradient of; otherwise -1 */
    int twin;       /* the first result that has the same value */
    uint32_t reads; /* a bit for each tensor */

    /* Its dtype is the promotion of these tensors and scalars, of a tensor of the dtype `cast`, and
     * of a number of the dtype `number`. */
    uint32_t tensors, scalars, coefficients;
    dp_dtype cast, number;
    bool needs_floats;

    /* It varies along the row always, or if one of these tensors does, or one of these indices. */
    bool varies, is_per_row; /* or it never does */
    uint32_t varies_with_tensors, varies_with_dims;
} dp_fused_result;

/* One case of an entry, or of its gradient. */
typedef struct dp_fused {
    const char *name;
    int case_index, tensor_count, scalar_count, result_count;
    const char *const *names; /* of the tensors, and then of the scalars */
    const dp_fused_result *results;
    dp_dtypes accepted;
    uint32_t conditions;                       /* a bit for each tensor that must be bool */
    uint32_t integer_tensors, integer_scalars; /* and for each operand of a bit operation */
    const int *dims;                           /* that `index` and `size` are given */
    int dim_count, draw_count;
    bool is_rowwise, needs_float64, has_check;
    bool takes_empty_rows; /* it is a gradient that need not be 0 if the rows are empty */

    /* The plain plan takes tensors as floats. The mixed plan is for a call in which all the tensors
     * of some meeting are integers; see Note [Integers among floats]. */
    const dp_fused_plan *plain, *mixed;
    const uint32_t *meetings;
    int meeting_count;
} dp_fused;

/* Where a load reads or a store writes. Offsets are in bytes. For an index they are the index
 * itself, and for a random number they are the element's row-major position. */
typedef struct dp_fused_operand {
    char *data; /* NULL for a tensor that is absent or not needed, which is read as zeros */
    dp_dtype dtype;
    bool accumulates; /* it is the sum over each chunk of rows; see dp_set_chunks */
    int64_t step;     /* from one column to the next: 0, or one element */
    int64_t shift;    /* column i is read from column i - shift, modulo the length */
    int64_t chunk_stride;
    int64_t strides[DP_MAX_DIMS];
} dp_fused_operand;

/* One call, ready to run. It has at least one row and one column. A result whose step is 0 takes
 * only its first column. */
typedef struct dp_fused_call {
    const dp_fused *op;
    const dp_fused_plan *plan;
    dp_device device;
    dp_dtype compute;
    uint32_t wanted;     /* a bit for each result */
    uint32_t are_floats; /* and for each that takes a float, where it could take an integer */
    bool is_empty;       /* the one column is not to be reduced, since the rows have none */
    int64_t length, row_count;
    int ndim; /* of the dimensions that the rows are arranged in, the innermost first */
    int64_t sizes[DP_MAX_DIMS];
    int64_t span; /* a result that accumulates sums runs of this many rows; else `row_count` */
    uint32_t accumulating;
    dp_tensor *partials[DP_MAX_FUSED_RESULTS];

    dp_random_state random;
    const dp_random_state *random_origin; /* on the device; if not NULL, `random` counts from it */
    int64_t blocks_per_draw;
    void *fault; /* as in dp_uniforms */
    dp_number uniforms[DP_MAX_UNIFORMS];
    dp_fused_operand results[DP_MAX_FUSED_RESULTS], loads[DP_MAX_LOADS];
} dp_fused_call;

/* The `body` of such an operator's kernel on a device. */
typedef dp_status dp_fused_kernel(dp_fused_call *call);

/* A kernel divides each span into chunks, and sums each chunk by itself, in order. This allocates
 * those sums, with unwritten elements. The engine adds them up afterwards, so the order of all the
 * additions is fixed. */
DP_API dp_status dp_set_chunks(dp_fused_call *call, int64_t chunk_count, dp_dtype dtype);

DP_API dp_fused_kernel dp_cpu_fused;

/* Checks the dtypes of the operands, and finds the one that they are promoted to together. */
DP_API dp_status dp_fused_dtype(const dp_fused *op, const dp_tensor *const *tensors,
                                const dp_scalar *scalars, dp_dtype *common);

/* Runs an entry. With no `kernel`, as on the Meta key, it computes no elements. `target` is for the
 * only result. Each of `results` is new, or is the tensor that was written. */
DP_API dp_status dp_run_fused(const dp_fused *op, dp_fused_kernel *kernel, dp_target target,
                              const dp_tensor *const *tensors, const dp_scalar *scalars,
                              dp_generator *generator, dp_tensor **results);

/* Autograd calls two internal operators for an entry, which have this one signature. The first item
 * of `layout` is the index of the case. If the entry draws, the last tensor is the random state. */
typedef dp_tensors dp_fused_helper(dp_tensors tensors, dp_scalars scalars, dp_ints layout);

/* The case that `layout` names, or NULL. */
DP_API const dp_fused *dp_fused_case(const dp_fused *const *cases, int count, dp_ints layout);

/* Their kernels. The first gives new tensors in place of the written ones. The second gives the
 * gradients that `layout` asks for. */
DP_API dp_tensors dp_run_functional(const dp_fused *op, dp_fused_kernel *kernel, dp_tensors tensors,
                                    dp_scalars scalars);
DP_API dp_tensors dp_run_gradients(const dp_fused *op, dp_fused_kernel *kernel, dp_tensors tensors,
                                   dp_scalars scalars, dp_ints layout);

/* What generated code converts with. A float that an integer dtype cannot hold gives some
 * integer. */

DP_INLINE int64_t dp_truncate_f32(float real) {
    return __builtin_fabsf(real) < 0x1p31F ? (int32_t)real : 0;
}

DP_INLINE int64_t dp_truncate_f64(double real) {
    return __builtin_fabs(real) < 0x1p31 ? (int32_t)real : 0;
}

DP_INLINE float dp_round_f16(float real) {
    return dp_widen_f16(dp_narrow_f16(real));
}

DP_INLINE float dp_round_bf16(float real) {
    return dp_widen_bf16(dp_narrow_bf16(real));
}

DP_END_C

#endif
