/* What environment.c runs as `child <cpu|cuda> <scene>`, since the variables are read once. */
#include <libdispatch/kernel.h>
#include <libdispatch/libdispatch.h>
#include <stdio.h>

/* Goes through no operator, and so leaves no trace. */
static dp_tensor *matrix(dp_device where) {
    return dp_new_tensor(DP_INTS(0, 0), DP_F32, where);
}

static bool play(const char *scene, dp_device where) {
    if (dp_check_device(where) != DP_OK) return false; /* which loads its kernels */
    DP_SCOPE;
    dp_tensor *x = matrix(where), *w = dp_require_grad(matrix(where));
    if (strcmp(scene, "layer") == 0) return dp_relu(dp_addmm(x, x, w));
    if (strcmp(scene, "linear") == 0) return dp_linear(x, w, x);
    if (strcmp(scene, "backward") == 0) return dp_backward_ex(dp_mm(w, x), x, 0) == DP_OK;
    if (strcmp(scene, "repeat") == 0) {
        dp_value arguments[] = {dp_tensor_value(x), dp_tensor_value(x)}, result;
        return dp_add(x, dp_add(x, x)) &&
               dp_call(dp_find("aten::add.Tensor"), arguments, 2, &result, 1) == DP_OK;
    }
    if (strcmp(scene, "failure") == 0)
        return !dp_mm(w, dp_new_tensor(DP_INTS(1), DP_F32, where)) && dp_relu(x);
    if (strcmp(scene, "threads") == 0) return fprintf(stderr, "%d", dp_num_threads()) > 0;
    if (strcmp(scene, "isa") == 0) return fprintf(stderr, "%d", (int)dp_cpu_isa()) > 0;
    return false;
}

int main(int argc, char **argv) {
    if (argc == 3 && play(argv[2], strcmp(argv[1], "cuda") == 0 ? dp_cuda(0) : dp_cpu())) return 0;
    fprintf(stderr, "the scene failed: %s\n", dp_error_message());
    return 1;
}
