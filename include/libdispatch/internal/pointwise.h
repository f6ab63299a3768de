/* The engine behind `pointwise` entries: promotion, broadcasting and the output, around a loop that
 * the generator writes. */
#ifndef LIBDISPATCH_INTERNAL_POINTWISE_H
#define LIBDISPATCH_INTERNAL_POINTWISE_H

#include <libdispatch/internal/arithmetic.h>
#include <libdispatch/internal/glue.h>
#include <libdispatch/kernel/cpu.h>

DP_BEGIN_C

#define DP_MAX_SCALARS 8

/* Note [Integers among floats]
 * An operation on two integers is computed in int64, even in a call whose result is floating. An
 * operand that may take part in such an operation is called `exact`. A loop gets an exact operand
 * both in the compute type and as an int64, with a bit that says whether the operand is an integer.
 * Passing a scalar twice is free, but passing a tensor twice is not. So an expression with exact
 * tensors has a second, `mixed` loop, which runs only when an exact tensor holds integers. */

/* What the generator has worked out about an expression. */
typedef struct dp_pointwise {
    const char *name; /* the operator's name, if the operator divides */
    int tensor_count, scalar_count;
    const char *const *names; /* of the tensors, and then of the scalars */
    dp_dtypes accepted;       /* the dtypes allowed for each tensor that is not a condition */
    uint32_t conditions;      /* a bit for each tensor that must be bool, and does not promote */
    uint32_t coefficients;    /* a bit for each scalar that does not promote */
    uint32_t exact_tensors, exact_scalars; /* a bit for each exact operand */
    bool promotes_first;       /* as in ATen: an operand that is not exact takes the common dtype */
    bool divides;              /* the expression may divide an integer by 0 */
    bool divides_among_floats; /* it may do so even if all its tensors are floating */
    bool needs_floats;         /* integer operands are promoted to float32 */
    bool gives_bool;
    bool needs_integers; /* the operator has no expression for floats */
    bool has_check;      /* the entry's `check` function checks the coefficients */
    int case_index;      /* among the settings of its entry's str and optional arguments */
} dp_pointwise;

/* The values that are the same for every element of a call. */
typedef struct dp_uniforms {
    dp_number scalars[DP_MAX_SCALARS];
    int64_t integers[DP_MAX_SCALARS]; /* the value of each exact scalar that is an integer */
    uint32_t are_integers;            /* a bit for each tensor and then each scalar, if exact */
    /* Where a loop reports an integer division by 0: a bool on the CPU, and the backend's fault
     * record on a device. */
    void *fault;
} dp_uniforms;

static inline void dp_note_division_by_zero(const dp_uniforms *uniforms) {
    __atomic_store_n((bool *)uniforms->fault, true, __ATOMIC_RELAXED);
}

/* Sets `integers` and `are_integers` for the scalars. To an operator that promotes first, a whole
 * float is an integer too. */
static inline void dp_set_exact_scalars(dp_uniforms *uniforms, const dp_pointwise *op,
                                        const dp_scalar *scalars) {
    uniforms->are_integers = 0;
    for (int i = 0; op->exact_scalars >> i; i++) {
        const bool is_float = scalars[i].tag == DP_TAG_FLOAT;
        const int64_t integer = is_float ? dp_truncate(scalars[i].real) : scalars[i].integer;
        uniforms->integers[i] = integer;
        if (!is_float ||
            (op->promotes_first && integer != INT64_MIN && (double)integer == scalars[i].real))
            uniforms->are_integers |= 1U << (op->tensor_count + i);
    }
}

/* One call, ready to run. Operands have any dtypes; the kernel converts them to `compute`. */
typedef struct dp_pointwise_call {
    dp_iter iter;
    dp_dtype compute;
    bool is_mixed; /* an exact tensor holds integers, and `compute` is floating */
    dp_uniforms uniforms;
    const dp_pointwise *op;
    const void *loops; /* the dp_loops of a CPU call, and otherwise NULL */
    int case_index;
} dp_pointwise_call;

/* The `body` of a pointwise operator's kernel on a device. */
typedef dp_status dp_pointwise_kernel(const dp_pointwise_call *call);

/* Finds the dtype that the operands are promoted to. Fails if an operand's dtype is not
 * accepted. */
DP_API dp_status dp_pointwise_dtype(const dp_pointwise *op, const dp_tensor *const *tensors,
                                    const dp_scalar *scalars, dp_dtype *common);

/* Runs a pointwise operator on any device. With no `kernel`, as on the Meta key, it makes the
 * result but computes no elements. */
DP_API dp_tensor *dp_run_pointwise(const dp_pointwise *op, dp_pointwise_kernel *kernel,
                                   const void *loops, dp_target target,
                                   const dp_tensor *const *tensors, const dp_scalar *scalars);

/* A CPU loop over adjacent elements of one compute type. `data` is the output, then the inputs,
 * and for a mixed loop then each input again, as int64. */
typedef void dp_loop(int64_t count, char *const *data, const dp_uniforms *uniforms);

#define DP_LOOP_VARIANTS(name)                                                                     \
    DP_CPU_VARIANTS(name, (int64_t count, char *const *data, const dp_uniforms *uniforms),         \
                    (count, data, uniforms))

/* The same, for a loop whose last parameter is a dp_math_mode. */
#define DP_MATH_LOOP_VARIANTS(name)                                                                \
    DP_CPU_VARIANTS(name, (int64_t count, char *const *data, const dp_uniforms *uniforms),         \
                    (count, data, uniforms, DP_MATH_MODE))

/* Each field has a loop for each instruction set, or is NULL if the operator has no expression for
 * that compute type. */
typedef struct dp_loops {
    dp_loop *const *f32, *const *f64, *const *i64;
    dp_loop *const *mixed_f32, *const *mixed_f64;
    bool gives_bool;
} dp_loops;

/* The loops of a functional pointwise operator of one tensor, for a kernel that fuses it. They are
 * the `user` data of its CPU kernel, with an item for each `case_index`. */
static inline const dp_loops *dp_loops_of(const dp_op *op, int case_index) {
    const dp_kernel *kernel = op->kernels;
    while (kernel->key != DP_KEY_CPU) kernel++;
    return ((const dp_loops *const *)kernel->user)[case_index];
}

/* The CPU's dp_pointwise_kernel. An operand that is strided or of another dtype is buffered. */
DP_API dp_status dp_cpu_pointwise(const dp_pointwise_call *call);

/* Whether `operand` is contiguous, of `dtype`, and of the same shape as `first`. */
static inline bool dp_is_contiguous_like(const dp_impl *operand, const dp_impl *first,
                                         dp_dtype dtype) {
    return operand->contiguous && operand->dtype == dtype && dp_same_shape(operand, first);
}

/* Whether two contiguous tensors of one shape overlap either fully or not at all. */
static inline bool dp_has_no_partial_overlap(const dp_impl *output, const dp_impl *input) {
    const uintptr_t to = (uintptr_t)output->data, from = (uintptr_t)input->data;
    if (to == from) return output->dtype == input->dtype || output->numel == 0;
    const dp_impl *earlier = to < from ? output : input;
    return (to < from ? from - to : to - from) >=
           (uintptr_t)(earlier->numel * dp_element_size(earlier->dtype));
}

/* The dtypes that a loop takes with no conversion or promotion. */
#define DP_FAST_PATH_DTYPES (DP_DTYPE_BIT(DP_F32) | DP_DTYPE_BIT(DP_F64))

/* Whether tensors that all have `dtype` can skip type promotion and the check for division by 0. */
static inline bool dp_has_fast_path(const dp_pointwise *op, dp_dtype dtype) {
    return !op->conditions && !op->divides_among_floats &&
           (DP_DTYPE_BIT(dtype) & op->accepted & DP_FAST_PATH_DTYPES);
}

/* The rest of dp_run_pointwise_cpu, for operands that cannot go straight to the loop. */
DP_API dp_tensor *dp_run_pointwise_slow_path(const dp_pointwise *op, const dp_loops *loops,
                                             dp_target target, const dp_tensor *const *tensors,
                                             const dp_scalar *scalars);

#ifndef __cplusplus

/* Calls the loop once. `dtype` has passed dp_has_fast_path. */
DP_INLINE void dp_call_loop(const dp_pointwise *op, const dp_loops *loops, dp_dtype dtype,
                            int64_t count, char *const *data, const dp_scalar *scalars) {
    dp_uniforms uniforms;
    for (int i = 0; i < op->scalar_count; i++) {
        if (dtype == DP_F32) uniforms.scalars[i].f32 = (float)dp_as_double(scalars[i]);
        else uniforms.scalars[i].f64 = dp_as_double(scalars[i]);
    }
    if (op->exact_scalars) dp_set_exact_scalars(&uniforms, op, scalars);
    (dtype == DP_F32 ? loops->f32 : loops->f64)[dp_cpu_isa()](count, data,
                                                              op->scalar_count ? &uniforms : NULL);
}

/* Runs a pointwise operator on the CPU. Small contiguous operands of one shape and of float or
 * double go straight to the loop, with no iterator; the function is inlined, so the tests on `op`
 * are resolved at compile time. */
DP_INLINE dp_tensor *dp_run_pointwise_cpu(const dp_pointwise *op, const dp_loops *loops,
                                          dp_target target, const dp_tensor *const *tensors,
                                          const dp_scalar *scalars) {
    const dp_impl *first = tensors[0]->impl, *given = target.tensor ? target.tensor->impl : NULL;
    const dp_dtype dtype = first->dtype, result_dtype = op->gives_bool ? DP_BOOL : dtype;

    bool simple = loops->f32 && loops->f64 && dp_has_fast_path(op, dtype) && first->contiguous &&
                  first->numel <= DP_GRAIN &&
                  (!given || dp_is_contiguous_like(given, first, result_dtype));
    char *data[DP_MAX_OPERANDS];
    for (int i = 0; i < op->tensor_count; i++) {
        const dp_impl *input = tensors[i]->impl;
        simple = simple && (i == 0 || dp_is_contiguous_like(input, first, dtype)) &&
                 (!given || dp_has_no_partial_overlap(given, input));
        data[1 + i] = input->data;
    }
    if (!simple) return dp_run_pointwise_slow_path(op, loops, target, tensors, scalars);

    dp_tensor *result = given ? target.tensor : dp_new_like_contiguous(first, result_dtype);
    if (DP_UNLIKELY(!result)) return NULL;
    data[0] = result->impl->data;
    dp_call_loop(op, loops, dtype, first->numel, data, scalars);
    if (given) dp_bump_version(result);
    return result;
}

#endif

DP_END_C

#endif
