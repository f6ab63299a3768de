/* Note [Panels]
 * The CPU's gemm reads its right operand as panels. A panel is a band of columns, as wide as a
 * cache line of the compute type, whose rows follow one another in memory. The last panel is padded
 * with zeros. The width is the same for every instruction set, whose microkernel takes part of a
 * panel or several at once. So the result of pack_weight is an ordinary tensor, of panels x depth x
 * width, which can be saved on one machine and used on another. */
#ifndef DP_OPS_MATMUL_PACKED_WEIGHT_H
#define DP_OPS_MATMUL_PACKED_WEIGHT_H

#include <libdispatch/kernel/tensor.h>

enum { DP_PANEL_BYTES = 64 };

DP_INLINE int64_t dp_panel_width(dp_dtype dtype) {
    return dp_compute_dtype(dtype) == DP_F32 ? DP_PANEL_BYTES / 4 : DP_PANEL_BYTES / 8;
}

dp_status dp_check_packed_linear(const dp_tensor *input, const dp_tensor *packed,
                                 int64_t out_features, const dp_tensor *bias,
                                 const char *activation);

#endif
