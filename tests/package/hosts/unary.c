/* usage: host cpu|cuda float32|float64 NUMBER...
 *
 * Prints the result and the gradient of OPERATOR, which the build defines, at each number. */
#include <err.h>
#include <libdispatch/libdispatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef MY_OPS
#include "my_ops.h"
#endif

enum { MAX_COUNT = 64 };

int main(int argc, char **argv) {
    const int count = argc - 3;
    if (count < 1 || count > MAX_COUNT)
        errx(2, "it takes a device, a dtype and 1 to %d numbers", MAX_COUNT);
#ifdef MY_OPS
    if (my_register() != DP_OK) errx(1, "%s", dp_error_message());
#endif
    double inputs[MAX_COUNT], results[MAX_COUNT], gradients[MAX_COUNT];
    for (int i = 0; i < count; i++) inputs[i] = strtod(argv[i + 3], NULL);

    DP_SCOPE;
    const dp_options typed = {.device = strcmp(argv[1], "cuda") == 0 ? dp_cuda(0) : dp_cpu(),
                              .dtype = strcmp(argv[2], "float32") == 0 ? DP_F32 : DP_F64};
    dp_tensor *x = dp_require_grad(dp_to(dp_from_data(inputs, DP_F64, DP_INTS(count)), typed));
    const dp_tensor *y = OPERATOR(x);
    if (dp_backward(dp_sum(y)) != DP_OK || dp_to_data(y, results, DP_F64, count) != DP_OK ||
        dp_to_data(dp_grad(x), gradients, DP_F64, count) != DP_OK)
        errx(1, "%s", dp_error_message());
    for (int i = 0; i < count; i++) printf("%.17g %.17g\n", results[i], gradients[i]);
}
