#include "ops_kernels.h"

/* Inverting a bool's integer would leave it true, so this flips just the bits that the dtype has.
 */
dp_tensor *bitwise_not(const dp_tensor *self) {
    const dp_dtype dtype = self->impl->dtype;
    if (dp_check_dtype("self", dtype, DP_ALL_DTYPES & ~DP_FLOATING_DTYPES) != DP_OK) return NULL;
    return dp_bitwise_xor(self, dp_scalar_tensor_ex(dp_int(-1), (dp_options){.dtype = dtype}));
}
