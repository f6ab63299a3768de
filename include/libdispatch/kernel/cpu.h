/* For CPU kernels: instruction sets, threads and conversion. */
#ifndef LIBDISPATCH_KERNEL_CPU_H
#define LIBDISPATCH_KERNEL_CPU_H

#include <libdispatch/kernel/iter.h>

DP_BEGIN_C

typedef enum dp_isa { DP_ISA_BASELINE, DP_ISA_AVX2, DP_ISA_AVX512, DP_ISA_COUNT } dp_isa;

DP_API extern int dp_known_isa; /* -1 until detected, and while the trace records kernel paths */
DP_API DP_COLD dp_isa dp_detect_isa(void);

/* The instruction set's name, as DISPATCH_CPU_ISA spells it. */
DP_API const char *dp_isa_name(dp_isa isa);

/* The best instruction set that the processor has and DISPATCH_CPU_ISA allows. */
static inline dp_isa dp_cpu_isa(void) {
    const int known = __atomic_load_n(&dp_known_isa, __ATOMIC_RELAXED);
    return DP_LIKELY(known >= 0) ? (dp_isa)known : dp_detect_isa();
}

/* Compiles `name`, a DP_INLINE function that returns nothing, once for each instruction set:
 *
 *     DP_CPU_VARIANTS(scale, (float *x, int64_t count), (x, count));
 *     scale_variants[dp_cpu_isa()](x, count);
 *
 * The arguments may use DP_VARIANT_ISA, a constant that is each variant's instruction set. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parenthesised lists
#ifdef __x86_64__
#define DP_TARGET_AVX2 __attribute__((target("avx2,fma,f16c")))
#define DP_TARGET_AVX512 __attribute__((target("avx2,fma,f16c,avx512f,avx512dq,avx512bw,avx512vl")))
#endif
/* A build that vectorises no loop uses the baseline for every instruction set, and so compiles in a
 * third of the time. */
#if defined(__x86_64__) && defined(__OPTIMIZE__) && !defined(__SANITIZE_THREAD__)
#define DP_CPU_VARIANTS(name, parameters, arguments)                                               \
    static void name##_baseline parameters {                                                       \
        enum { DP_VARIANT_ISA = DP_ISA_BASELINE };                                                 \
        name arguments;                                                                            \
    }                                                                                              \
    DP_TARGET_AVX2 static void name##_avx2 parameters {                                            \
        enum { DP_VARIANT_ISA = DP_ISA_AVX2 };                                                     \
        name arguments;                                                                            \
    }                                                                                              \
    DP_TARGET_AVX512 static void name##_avx512 parameters {                                        \
        enum { DP_VARIANT_ISA = DP_ISA_AVX512 };                                                   \
        name arguments;                                                                            \
    }                                                                                              \
    static void(*const name##_variants[]) parameters = {name##_baseline, name##_avx2, name##_avx512}
#else
#define DP_CPU_VARIANTS(name, parameters, arguments)                                               \
    static void name##_baseline parameters {                                                       \
        enum { DP_VARIANT_ISA = DP_ISA_BASELINE };                                                 \
        name arguments;                                                                            \
    }                                                                                              \
    static void(*const name##_variants[])                                                          \
        parameters = {name##_baseline, name##_baseline, name##_baseline}
#endif
// NOLINTEND(bugprone-macro-parentheses)

/* Below this many elements of cheap work, waking another thread costs more than it saves. */
#define DP_GRAIN 32768

typedef void dp_range_task(int64_t begin, int64_t end, void *context);

/* Splits [0, count) into chunks and calls `task` on each, in parallel if `count` exceeds `grain`.
 * The calling thread does all the work if the pool is busy or cannot start. A task must not call
 * operators. */
DP_API void dp_parallel_for(int64_t count, int64_t grain, dp_range_task *task, void *context);

/* A run is one call of the iterator's inner loop. This is the maximum length of a run, which is
 * short enough to buffer on the stack. */
#define DP_RUN_LENGTH 512

/* Processes `count` elements of each operand, which start at `data` and are spaced by the innermost
 * strides. */
typedef void dp_run_task(const dp_iter *iter, char *const *data, int64_t count,
                         const void *context);

/* Calls `task` on every run of the iterator, in parallel. The loops are tiled if the operands have
 * different dimension orders. */
DP_API void dp_cpu_for_each_run(const dp_iter *iter, dp_run_task *task, const void *context);

/* Evenly spaced elements. */
typedef struct dp_span {
    char *data;
    int64_t stride; /* in bytes */
    dp_dtype dtype;
} dp_span;

static inline dp_span dp_dense_span(void *data, dp_dtype dtype) {
    const dp_span span = {(char *)data, dp_element_size(dtype), dtype};
    return span;
}

/* Copies `count` elements between spans of any dtypes. */
DP_API void dp_cpu_convert(const dp_span *to, const dp_span *from, int64_t count);

DP_END_C

#endif
