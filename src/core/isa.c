/* Which instruction set the CPU loops use. */
#include <libdispatch/kernel/cpu.h>
#include <stdlib.h>

int dp_known_isa = -1;

static dp_isa best_isa(void) {
#ifdef __x86_64__
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return DP_ISA_BASELINE;
    const bool has_avx512 =
        __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    return has_avx512 ? DP_ISA_AVX512 : DP_ISA_AVX2;
#else
    return DP_ISA_BASELINE;
#endif
}

dp_isa dp_detect_isa(void) {
    static const char *const names[DP_ISA_COUNT] = {"baseline", "avx2", "avx512"};
    const char *limit = getenv("DISPATCH_CPU_ISA");
    dp_isa isa = best_isa();
    for (dp_isa lower = DP_ISA_BASELINE; limit && lower < isa; lower++)
        if (strcmp(limit, names[lower]) == 0) isa = lower;
    __atomic_store_n(&dp_known_isa, (int)isa, __ATOMIC_RELAXED);
    return isa;
}
