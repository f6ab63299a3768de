/* The CPU's kernel for packed_linear, whose epilogue runs the loops of the activations' own
 * entries. */
#include "cpu/matmul/gemm.h"
#include "ops/matmul/matmul.h"
#include "ops_kernels.h"
#include <libdispatch/internal/arguments.h>

/* A selective build may lack these, so nothing else may share this file. */
extern DP_HIDDEN dp_op dp_operator_gelu, dp_operator_relu, dp_operator_silu;

/* Returns NULL for "none". */
static const dp_loops *activation_loops(const char *activation) {
    if (dp_is_text(activation, "relu")) return dp_loops_of(&dp_operator_relu, 0);
    if (dp_is_text(activation, "silu")) return dp_loops_of(&dp_operator_silu, 0);
    if (dp_is_text(activation, "gelu")) return dp_loops_of(&dp_operator_gelu, 0);
    return dp_is_text(activation, "gelu_tanh") ? dp_loops_of(&dp_operator_gelu, 1) : NULL;
}

dp_tensor *packed_linear_cpu(const dp_tensor *input, const dp_tensor *packed, int64_t out_features,
                             const dp_tensor *bias, const char *activation) {
    if (dp_check_packed_linear(input, packed, out_features, bias, activation) != DP_OK) return NULL;
    const dp_impl *x = input->impl, *w = packed->impl;
    const dp_dtype dtype = x->dtype;
    /* A weight that was converted to or from float64 after it was packed has another width. */
    if (x->numel == 0 || w->numel == 0 || w->sizes[2] != dp_panel_width(dtype))
        return packed_linear_unfused(input, packed, out_features, bias, activation);
    const int64_t k = w->sizes[1], m = x->numel / k;
    dp_spec result = dp_spec_of(dp_shape_of(x), dtype);
    result.sizes[x->ndim - 1] = out_features;
    dp_tensor *out = dp_new_tensor(dp_sizes_in(&result), dtype, x->device);
    const dp_tensor *rows = dp_reshape_if_needed(input, DP_INTS(m, k));
    packed = dp_dense(packed, dtype);
    if (!out || !rows || !packed) return NULL;

    const dp_matrix panel = dp_dense_matrix(packed->impl->data, dtype, dp_panel_width(dtype));
    const dp_loops *loops = activation_loops(activation);
    dp_cpu_gemm job = {.batch = 1,
                       .m = m,
                       .n = out_features,
                       .k = k,
                       .a = dp_matrix_of(rows->impl),
                       .b = panel,
                       .c = dp_dense_matrix(out->impl->data, dtype, out_features),
                       .alpha = dp_int(1),
                       .beta = dp_int(1),
                       .panel_stride = k * panel.row_stride};
    if (bias != DP_NONE) job.addend = dp_matrix_of(bias->impl);
    if (loops) job.activation = (dtype == DP_F64 ? loops->f64 : loops->f32)[dp_cpu_isa()];
    return dp_cpu_run_gemm(&job) == DP_OK ? out : NULL;
}
