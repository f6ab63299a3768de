#include "cpu/attention/loops.h"

#include "ops/attention/dropout.h"
#include <libdispatch/internal/math.h>

enum { GROUP = DP_LANE_GROUP };

/* Expands the name before DP_CPU_VARIANTS pastes it. */
#define VARIANTS(name, parameters, arguments) DP_CPU_VARIANTS(name, parameters, arguments)

#define REAL float
#define NAME(stem) stem##_f32
#define VARIANT(stem) stem##_f32_variants[isa]
#include "cpu/attention/loops.inc"

#define REAL double
#define NAME(stem) stem##_f64
#define VARIANT(stem) stem##_f64_variants[isa]
#include "cpu/attention/loops.inc"

dp_attention_loops dp_attention_loops_for(dp_dtype compute) {
    return (compute == DP_F32 ? loops_for_f32 : loops_for_f64)(dp_cpu_isa());
}
