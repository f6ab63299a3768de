/* The kernels of one instruction set and one compute type: their vectors, and how they read b.
 * kernels.inc defines REAL, COMPUTE, MULTIPLY_ADD and NAME(stem). Each `dtype` here is a constant.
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
    enum { WIDTH = DP_PANEL_BYTES / sizeof(REAL), BYTES_AHEAD = 4096 };
    const int64_t size = dp_element_size(dtype);
    const int64_t dense = b.column_stride == size ? columns / LANES * LANES : 0;
    const int64_t ahead = dp_divide_up(BYTES_AHEAD, columns * size) * b.row_stride;
    for (int64_t i = 0; i < depth; i++) {
        const char *row = b.data + i * b.row_stride;
        char *panel = to.data + i * to.row_stride;
        int64_t done = 0;
        for (; done + WIDTH <= dense; done += WIDTH, panel += to.panel_stride) {
            dp_prefetch_line(row + done * size, ahead); /* see Note [Prefetching] */
#pragma GCC unroll 4
            for (int64_t v = 0; v < WIDTH / LANES; v++)
                ((VECTOR *)panel)[v] = NAME(load)(row + (done + v * LANES) * size, dtype);
        }
        for (; done < columns; done += LANES) {
            REAL *lanes = (REAL *)panel + done % WIDTH;
            *(VECTOR *)lanes = done < dense ? NAME(load)(row + done * size, dtype) : (VECTOR){0};
            for (int64_t j = done; j >= dense && j < dp_min_i64(done + LANES, columns); j++)
                lanes[j - done] = NAME(load_element)(row + j * b.column_stride, dtype);
            if ((done + LANES) % WIDTH == 0) panel += to.panel_stride;
        }
    }
}

TARGET static void NAME(pack_rows)(dp_panels to, const dp_matrix *b, int64_t depth,
                                   int64_t columns) {
    WITH_DTYPE(b->dtype, NAME(pack_rows_of), to, *b, depth, columns);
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
    .scale_and_add = NAME(scale_and_add),
};

#undef REAL
#undef COMPUTE
#undef MULTIPLY_ADD
#undef NAME
