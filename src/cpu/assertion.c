#include "ops_kernels.h"

dp_status assert_nonzero_cpu(const dp_tensor *condition, const char *message) {
    return dp_assert_scalar(dp_bool(*condition->impl->data != 0), message);
}
