/* The job that each backend's sort and topk kernel takes.
 *
 * Note [Sort keys]
 * Kernels do not compare elements. They turn each element's bits into an unsigned key of the same
 * width, and put the keys in ascending order. So the dtype, the direction, NaN and the two zeros
 * are settled here, once, and one kernel sorts everything. */
#ifndef DP_OPS_SORT_SORT_H
#define DP_OPS_SORT_SORT_H

#include "tensor/lines.h"

DP_BEGIN_C

typedef struct dp_sort_order {
    uint64_t all;      /* the bits that an element has */
    uint64_t sign;     /* its sign bit, if any */
    uint64_t infinity; /* the bits of +inf, or 0 if it is not floating */
    uint64_t reversal; /* `all` to descend, or 0 */
} dp_sort_order;

dp_sort_order dp_sort_order_of(dp_dtype dtype, bool descending);

DP_INLINE uint64_t dp_load_bits(const char *element, int64_t size) {
    switch (size) {
    case 1: return *(const uint8_t *)element;
    case 2: return *(const uint16_t *)element;
    case 4: return *(const uint32_t *)element;
    default: return *(const uint64_t *)element;
    }
}

/* Every NaN has the key above that of +inf, and -0 has the key of 0. Ignores bits beyond `all`. */
DP_INLINE uint64_t dp_sort_key(dp_sort_order order, uint64_t bits) {
    const uint64_t magnitude = bits & (order.sign - 1);
    const uint64_t number = bits & order.sign ? order.sign - magnitude : order.sign + magnitude;
    const uint64_t real = magnitude > order.infinity ? order.all : number;
    return (order.infinity ? real : (bits & order.all) ^ order.sign) ^ order.reversal;
}

/* From each line of the input, the `count` elements with the smallest keys go to `values` in order,
 * and their positions in the line go to `indices`. Of equal keys, the earlier comes first. The
 * input and both results are contiguous, and not empty. */
typedef struct dp_sort_job {
    dp_device device;
    const char *input;
    char *values;
    int64_t *indices;
    int64_t element_size, count;
    dp_lines lines;
    dp_sort_order order;
} dp_sort_job;

DP_END_C

#endif
