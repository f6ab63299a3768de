/* One linear layer, forward and backward. Run it with DISPATCH_TRACE=1 to see each kernel that the
 * dispatcher picks:
 *
 *     DISPATCH_TRACE=1 build/cpu/bin/linear
 */
#include <libdispatch/libdispatch.h>
#include <stdio.h>

/* Headings go where the trace goes, so that the two stay in order. */
static void heading(const char *text) {
    fprintf(stderr, "# %s\n", text);
}

int main(void) {
    DP_SCOPE;
    const dp_options on_device = {.device = dp_device_count(DP_CUDA) > 0 ? dp_cuda(0) : dp_cpu()};
    dp_error_clear(); /* having no GPU is no failure */

    heading("inputs");
    const float x_data[2][3] = {{1, 2, 3}, {4, 5, 6}}, w_data[2][3] = {{1, 0, -1}, {0, 1, 0}};
    const float b_data[2] = {3, -4};
    dp_tensor *x = dp_to(dp_from_data(x_data, DP_F32, DP_INTS(2, 3)), on_device);
    dp_tensor *w = dp_require_grad(dp_to(dp_from_data(w_data, DP_F32, DP_INTS(2, 3)), on_device));
    dp_tensor *b = dp_require_grad(dp_to(dp_from_data(b_data, DP_F32, DP_INTS(2)), on_device));

    heading("forward: loss = sum(relu(linear(x, w, b)))");
    dp_tensor *loss = dp_sum(dp_relu(dp_linear(x, w, b)));

    heading("backward");
    if (dp_backward(loss) != DP_OK) {
        fprintf(stderr, "%s\n", dp_error_message());
        return 1;
    }

    heading("the gradient of w");
    dp_print(dp_grad(w)); /* 5, 7, 9 and 4, 5, 6 */
}
