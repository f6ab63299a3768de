#ifndef DP_DISPATCH_RESULTS_H
#define DP_DISPATCH_RESULTS_H

#include <libdispatch/kernel/op.h>

/* Sets each result to a NULL tensor, and passes `status` on. */
dp_status dp_clear_results(dp_status status, dp_value *results, int count);

/* Fails unless a boxed kernel has given what the schema promises. `error_count` is the thread's
 * from before it ran. */
dp_status dp_check_results(const dp_op *op, const dp_value *results, uint32_t error_count);

#endif
