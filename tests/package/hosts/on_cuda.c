/* Sums six ones on a GPU, or says why it cannot. */
#include <libdispatch/libdispatch.h>
#include <stdio.h>

int main(void) {
    DP_SCOPE;
    const dp_tensor *ones = dp_ones_ex(DP_INTS(2, 3), (dp_options){.device = dp_cuda(0)});
    double sum;
    if (dp_item(dp_sum(ones), &sum) != DP_OK) {
        fprintf(stderr, "%s\n", dp_error_message());
        return 1;
    }
    printf("%g\n", sum);
}
