/* Calls each optional part, and prints how it failed. */
#include <libdispatch/libdispatch.h>
#include <stdio.h>

static void report(bool has_failed) {
    puts(has_failed ? dp_error_message() : "it worked");
    dp_error_clear();
}

int main(void) {
    DP_SCOPE;
    report(!dp_ones_ex(DP_INTS(3), (dp_options){.device = dp_cuda(0)}));
    report(dp_load_ops("ops.yaml") != DP_OK);
    report(!dp_safetensors_load("model.safetensors", 0));
    dp_print(dp_sum(dp_ones(DP_INTS(3))));
}
