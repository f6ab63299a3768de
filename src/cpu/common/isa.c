/* Which instruction set the CPU loops use. */
#include <libdispatch/kernel/cpu.h>
#include <stdlib.h>

int dp_known_isa = -1;

static dp_isa best_isa(void) {
#ifdef __x86_64__
    __builtin_cpu_init();
    /* Every processor with these two has F16C too, which Clang cannot ask about. */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return DP_ISA_BASELINE;
    const bool has_avx512 =
        __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    return has_avx512 ? DP_ISA_AVX512 : DP_ISA_AVX2;
#else
    return DP_ISA_BASELINE;
#endif
}

static const char *const names[DP_ISA_COUNT] = {"baseline", "avx2", "avx512"};

static dp_isa allowed_isa(void) {
    static int known = -1;
    const int seen = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (seen >= 0) return (dp_isa)seen;
    const char *limit = getenv("DISPATCH_CPU_ISA");
    dp_isa isa = best_isa();
    for (dp_isa lower = DP_ISA_BASELINE; limit && lower < isa; lower++)
        if (strcmp(limit, names[lower]) == 0) isa = lower;
    __atomic_store_n(&known, (int)isa, __ATOMIC_RELAXED);
    return isa;
}

/* A kernel calls dp_cpu_isa only in order to run a vector loop. While paths are traced,
 * dp_known_isa stays -1, so every such call comes here and records the path. The kernels then need
 * no tracing code of their own. */
dp_isa dp_detect_isa(void) {
    static const char *const paths[DP_ISA_COUNT] = {"vectorised (baseline)", "vectorised (avx2)",
                                                    "vectorised (avx512)"};
    const dp_isa isa = allowed_isa();
    if (!dp_is_watching(DP_WATCH_PATHS))
        __atomic_store_n(&dp_known_isa, (int)isa, __ATOMIC_SEQ_CST);
    /* Tracing may have just begun. */
    if (__atomic_load_n(&dp_watching, __ATOMIC_SEQ_CST) & DP_WATCH_PATHS) {
        __atomic_store_n(&dp_known_isa, -1, __ATOMIC_RELAXED);
        dp_note_path(paths[isa]);
    }
    return isa;
}

const char *dp_isa_name(dp_isa isa) {
    return (unsigned)isa < DP_ISA_COUNT ? names[isa] : NULL;
}
