/* Differentiates on Grand Central Dispatch's threads. */
#include <dispatch/dispatch.h>
#include <libdispatch/libdispatch.h>
#include <stdio.h>

/* Replaces a number by the slope of the square there. */
static void differentiate(void *context) {
    DP_SCOPE;
    double *number = context;
    dp_tensor *x = dp_require_grad(dp_from_data(number, DP_F64, DP_INTS(1)));
    if (dp_backward(dp_sum(dp_mul(x, x))) != DP_OK || dp_item(dp_grad(x), number) != DP_OK)
        puts(dp_error_message());
}

int main(void) {
    double numbers[] = {1, 2, 3, 4};
    dispatch_group_t group = dispatch_group_create();
    dispatch_queue_t queue = dispatch_get_global_queue(DISPATCH_QUEUE_PRIORITY_DEFAULT, 0);
    for (int i = 0; i < 4; i++) dispatch_group_async_f(group, queue, &numbers[i], differentiate);
    dispatch_group_wait(group, DISPATCH_TIME_FOREVER);
    dispatch_release(group);
    printf("%g %g %g %g\n", numbers[0], numbers[1], numbers[2], numbers[3]);
}
