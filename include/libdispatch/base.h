/* The version, and the macros that every other header builds on. */
#ifndef LIBDISPATCH_BASE_H
#define LIBDISPATCH_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DP_VERSION_MAJOR 0
#define DP_VERSION_MINOR 1
#define DP_VERSION_PATCH 0

#define DP_API __attribute__((visibility("default")))
#define DP_MUST_USE __attribute__((warn_unused_result))

#ifdef __cplusplus
#define DP_BEGIN_C extern "C" {
#define DP_END_C }
#else
#define DP_BEGIN_C
#define DP_END_C
#endif

/* A cast that hosts' -Wcast-qual does not report. */
#define DP_UNCONST(type, pointer)                                                                  \
    ((type)(uintptr_t)(pointer)) /* NOLINT(performance-no-int-to-ptr) */

#define DP_PASTE_(a, b) a##b
#define DP_PASTE(a, b) DP_PASTE_(a, b)

/* Keeps `state` to the end of the block, and then passes its address to `finish`. */
#define DP_GUARD(type, state, finish)                                                              \
    __attribute__((cleanup(finish), unused)) const type DP_PASTE(dp_guard_, __COUNTER__) = (state)

#endif
