/* The collectives' derivatives. They are collectives too, and so can be differentiated again. */
#include "kernels/meta.h"

#include <libdispatch/collectives.h>

static dp_status check_is_linear(const char *op) {
    const dp_comm_reduce_op reduce_op = dp_comm_parse_reduce_op(op);
    if (reduce_op == DP_COMM_SUM || reduce_op == DP_COMM_AVG) return DP_OK;
    return DP_FAIL(DP_ERROR_AUTOGRAD, "op is '%s'; only sum and avg have a derivative", op);
}

dp_tensor *all_reduce_backward(const dp_tensor *grad, const char *op, int64_t group) {
    return check_is_linear(op) == DP_OK ? dp_comm_all_reduce(grad, op, group) : NULL;
}

/* The root gets the sum, and the other ranks get zeros. The zeros depend on the sum in the autograd
 * graph, so that those ranks also take part in a second derivative. */
dp_tensor *broadcast_backward(const dp_tensor *grad, int64_t root, int64_t group) {
    dp_tensor *sum = dp_comm_all_reduce(grad, "sum", group);
    if (!sum || dp_comm_rank(group) == root) return sum;
    const dp_options as_mask = {.dtype = DP_BOOL, .device = dp_device_of(sum)};
    return dp_where(dp_zeros_ex(DP_INTS(), as_mask), sum, dp_zeros_like(sum));
}

dp_tensor *all_gather_backward(const dp_tensor *grad, int64_t group) {
    return dp_comm_reduce_scatter(grad, "sum", group);
}

dp_tensor *reduce_scatter_backward(const dp_tensor *grad, const char *op, int64_t group) {
    if (check_is_linear(op) != DP_OK) return NULL;
    dp_tensor *whole = dp_comm_all_gather(grad, group);
    if (!whole || dp_comm_parse_reduce_op(op) == DP_COMM_SUM) return whole;
    return dp_div_scalar(whole, dp_int(dp_comm_size(group)));
}
