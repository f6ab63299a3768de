/* Losses over more elements than float16 can take the reciprocal of. */
#include "support/tensors.h"

TEST(the_gradient_of_a_mean_square_does_not_vanish) {
    dp_tensor *x = dp_require_grad(dp_full_ex(DP_INTS(40000000), dp_int(1000), as(DP_F16)));
    const dp_tensor *slopes = dp_gradient_of(dp_mse_loss(x, dp_zeros_like(x)), x, 0);
    assert_tensor(dp_min(slopes), "f16 5e-5");
    assert_tensor(dp_max(slopes), "f16 5e-5");
}
