/* The out variants that are not generated, because ATen does not name their outs after the results.
 */
#include "ops_kernels.h"

static bool deliver(dp_tensor *out, dp_tensor *indices, dp_max_pool_result found) {
    return dp_deliver_all((dp_tensor *[]){out, indices},
                          (dp_tensor *[]){found.values, found.indices}, 2) == DP_OK;
}

dp_max_pool2d_with_indices_out_result
max_pool2d_with_indices_out(dp_tensor *out, dp_tensor *indices, const dp_tensor *self,
                            dp_ints kernel_size, dp_ints stride, dp_ints padding, dp_ints dilation,
                            bool ceil_mode) {
    if (!deliver(out, indices,
                 dp_max_pool_ex(self, 2, kernel_size, stride, padding, dilation, ceil_mode, false,
                                true)))
        out = indices = NULL;
    return (dp_max_pool2d_with_indices_out_result){out, indices};
}

dp_max_pool3d_with_indices_out_result
max_pool3d_with_indices_out(dp_tensor *out, dp_tensor *indices, const dp_tensor *self,
                            dp_ints kernel_size, dp_ints stride, dp_ints padding, dp_ints dilation,
                            bool ceil_mode) {
    if (!deliver(out, indices,
                 dp_max_pool_ex(self, 3, kernel_size, stride, padding, dilation, ceil_mode, false,
                                true)))
        out = indices = NULL;
    return (dp_max_pool3d_with_indices_out_result){out, indices};
}

dp_adaptive_max_pool2d_out_result adaptive_max_pool2d_out(dp_tensor *out, dp_tensor *indices,
                                                          const dp_tensor *self,
                                                          dp_ints output_size) {
    if (!deliver(out, indices,
                 dp_max_pool_ex(self, 2, output_size, DP_INTS(), DP_INTS(0), DP_INTS(1), false,
                                true, true)))
        out = indices = NULL;
    return (dp_adaptive_max_pool2d_out_result){out, indices};
}

dp_adaptive_max_pool3d_out_result adaptive_max_pool3d_out(dp_tensor *out, dp_tensor *indices,
                                                          const dp_tensor *self,
                                                          dp_ints output_size) {
    if (!deliver(out, indices,
                 dp_max_pool_ex(self, 3, output_size, DP_INTS(), DP_INTS(0), DP_INTS(1), false,
                                true, true)))
        out = indices = NULL;
    return (dp_adaptive_max_pool3d_out_result){out, indices};
}
