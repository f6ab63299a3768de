#ifndef DP_CPU_COMMON_UNROLLED_H
#define DP_CPU_COMMON_UNROLLED_H

/* Unrolls a loop whose count is a small constant, so that its arrays become registers. Clang
 * ignores GCC's pragma unless the count is exact. */
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

#endif
