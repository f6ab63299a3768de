/* The ABI version, and hints for the compiler. */
#ifndef LIBDISPATCH_KERNEL_COMPILER_H
#define LIBDISPATCH_KERNEL_COMPILER_H

#include <libdispatch/base.h>

/* Raised whenever a structure under <libdispatch/kernel/> or <libdispatch/internal/> changes. */
#define DP_ABI_VERSION 9

#define DP_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define DP_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define DP_COLD __attribute__((cold, noinline))
#define DP_HIDDEN __attribute__((visibility("hidden")))
#define DP_UNUSED __attribute__((unused))
#define DP_LINK_AS(prefix, name) __asm__(#prefix "_kernel_" #name)
#define DP_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* For code that is written once and specialised at each call, by constant arguments or by the
 * caller's instruction set. In a .cu file it is device code too. */
#ifdef __CUDACC__
#define DP_INLINE static __host__ __device__ __forceinline__
#else
#define DP_INLINE static inline __attribute__((always_inline))
#endif

#endif
