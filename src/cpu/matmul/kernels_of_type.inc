/* The kernels of one instruction set and one compute type: their vectors, and how they read b.
 * kernels.inc defines REAL, COMPUTE, IS_FLOATING, MULTIPLY_ADD and NAME(stem). Each `dtype` here is
 * a constant.
 */

typedef REAL VECTOR __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL)), may_alias));

DP_INLINE REAL NAME(from_number)(dp_number number) {
    REAL real;
    memcpy(&real, &number, sizeof real);
    return real;
}

TARGET DP_INLINE VECTOR NAME(splat)(REAL real) {
    return real - (VECTOR){0};
}

DP_INLINE REAL NAME(load_element)(const char *element, dp_dtype dtype) {
    return dtype == COMPUTE ? *(const REAL *)element : (REAL)dp_load_real(element, dtype);
}

/* These two touch only the first `count` lanes in memory, or all if there are fewer. */

TARGET DP_INLINE VECTOR NAME(load_first)(const char *elements, int64_t count) {
    if (count >= LANES) return *(const VECTOR *)elements;
#ifdef MASKED_LOAD
    return (VECTOR)MASKED_LOAD(elements, count * sizeof(REAL));
#else
    VECTOR vector = {0};
    UNROLLED
    for (int i = 0; i < LANES - 1; i++)
        if (i < count) vector[i] = ((const REAL *)elements)[i];
    return vector;
#endif
}

TARGET DP_INLINE void NAME(store_first)(char *elements, VECTOR vector, int64_t count) {
    if (count >= LANES) {
        *(VECTOR *)elements = vector;
        return;
    }
#ifdef MASKED_STORE
    MASKED_STORE(elements, vector, count * sizeof(REAL));
#else
    UNROLLED
    for (int i = 0; i < LANES - 1; i++)
        if (i < count) ((REAL *)elements)[i] = vector[i];
#endif
}

/* Loads and widens adjacent elements. */
TARGET DP_INLINE VECTOR NAME(load)(const char *elements, dp_dtype dtype) {
    if (dtype == COMPUTE) return *(const VECTOR *)elements;
#ifdef WIDEN_F16
    return (VECTOR)(dtype == DP_F16 ? WIDEN_F16(elements) : WIDEN_BF16(elements));
#else
    REAL lanes[LANES];
#pragma omp simd
    for (int64_t i = 0; i < LANES; i++) lanes[i] = NAME(load_element)(elements + 2 * i, dtype);
    return *(const VECTOR *)lanes;
#endif
}

/* Calls `function`, with the dtype of b as a constant after the other arguments. */
#define WITH_DTYPE(dtype, function, ...)                                                           \
    (COMPUTE == DP_F32 && (dtype) == DP_F16    ? function(__VA_ARGS__, DP_F16)                     \
     : COMPUTE == DP_F32 && (dtype) == DP_BF16 ? function(__VA_ARGS__, DP_BF16)                    \
                                               : function(__VA_ARGS__, COMPUTE))

TARGET DP_INLINE void NAME(pack_rows_of)(dp_panels to, dp_matrix b, int64_t depth, int64_t columns,
                                         dp_dtype dtype) {
    enum { WIDTH = DP_PANEL_BYTES / sizeof(REAL), BYTES_AHEAD = 1024 };
    const int64_t size = dp_element_size(dtype);
    const int64_t dense = b.column_stride == size ? columns / WIDTH * WIDTH : 0;
    const int64_t ahead = dense ? dp_divide_up(BYTES_AHEAD, dense * size) * b.row_stride : 0;
    for (int64_t i = 0; dense && i < depth; i++) {
        const char *row = b.data + i * b.row_stride;
        char *panel = to.data + i * to.row_stride;
        for (int64_t done = 0; done < dense; done += WIDTH, panel += to.panel_stride) {
            dp_prefetch_line(row + done * size, ahead); /* see Note [Prefetching] */
            UNROLLED
            for (int64_t v = 0; v < WIDTH / LANES; v++)
                ((VECTOR *)panel)[v] = NAME(load)(row + (done + v * LANES) * size, dtype);
        }
    }
    /* What is left is a last panel that is not full, or all the panels of a b with gaps. */
    for (int64_t done = dense; done < columns; done += LANES) {
        const int64_t count = dp_min_i64(columns - done, LANES);
        char *vector = to.data + done / WIDTH * to.panel_stride + done % WIDTH * sizeof(REAL);
        const char *row = b.data + done * b.column_stride;
        for (int64_t i = 0; i < depth; i++, vector += to.row_stride, row += b.row_stride) {
            if (b.column_stride == size && (dtype == COMPUTE || count == LANES)) {
                *(VECTOR *)vector =
                    dtype == COMPUTE ? NAME(load_first)(row, count) : NAME(load)(row, dtype);
                continue;
            }
            *(VECTOR *)vector = (VECTOR){0};
            for (int64_t lane = 0; lane < count; lane++)
                ((REAL *)vector)[lane] = NAME(load_element)(row + lane * b.column_stride, dtype);
        }
    }
}

TARGET static void NAME(pack_rows)(const dp_panels *to, const dp_matrix *b, int64_t depth,
                                   int64_t columns) {
    WITH_DTYPE(b->dtype, NAME(pack_rows_of), *to, *b, depth, columns);
}

#include "cpu/matmul/microkernel.inc"

#include "cpu/matmul/gemv.inc"

static const dp_matmul_kernels NAME(kernels) = {
    .lanes = LANES,
    .nr = NR,
    .kc = KC,
    .nc = NC_BYTES / sizeof(REAL),
    .macrokernel = NAME(macrokernel),
    .pack_rows = NAME(pack_rows),
    .gemv_dot = NAME(gemv_dot),
    .gemv_axpy = NAME(gemv_axpy),
    .gemv_panels = IS_FLOATING ? NAME(gemv_panels) : NULL,
    .scale_and_add = NAME(scale_and_add),
};

#undef REAL
#undef COMPUTE
#undef IS_FLOATING
#undef MULTIPLY_ADD
#undef NAME
