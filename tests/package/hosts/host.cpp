/* Uses the macros that C++ cannot take from C as they are. */
#include <cinttypes>
#include <cstddef>
#include <cstdio>
#include <libdispatch/libdispatch.h>

namespace {

dp_tensor *sum_of_squares(const dp_tensor *x) {
    DP_SCOPE;
    return dp_escape(dp_sum(dp_mul(x, x)));
}

bool is_recorded_without_grad(const dp_tensor *x) {
    DP_SCOPE;
    DP_NO_GRAD;
    return dp_requires_grad(dp_neg(x));
}

/* A list lasts for the call that it is written in, so it is read inside one. */
bool holds(dp_tensors list, const dp_tensor *first, const dp_tensor *second) {
    return list.count == 2 && list.tensors[0] == first && list.tensors[1] == second;
}

} // namespace

int main() {
    DP_SCOPE;
    const std::size_t rows = 2; /* braces would refuse to narrow this to int64_t */
    const dp_tensor *matrix = dp_zeros(DP_INTS(rows, 3));
    const float values[] = {1, 2, 3};
    dp_tensor *x = dp_require_grad(dp_from_data(values, DP_F32, DP_INTS(3)));

    float gradient[3];
    if (dp_backward(sum_of_squares(x)) != DP_OK ||
        dp_to_data(dp_grad(x), gradient, DP_F32, 3) != DP_OK) {
        std::fprintf(stderr, "%s\n", dp_error_message());
        return 1;
    }
    std::printf("shape: %" PRId64 "x%" PRId64 "\n", dp_size(matrix, 0), dp_size(matrix, 1));
    std::printf("dimensions of a scalar: %d\n", dp_dim(dp_ones(DP_INTS())));
    std::printf("tensors in an empty list: %d\n", DP_TENSORS().count);
    std::printf("a list holds its tensors: %d\n", holds(DP_TENSORS(x, matrix), x, matrix));
    std::printf("gradient: %g %g %g\n", gradient[0], gradient[1], gradient[2]);
    std::printf("recorded without grad: %d\n", is_recorded_without_grad(x));
    std::printf("recorded after that: %d\n", dp_requires_grad(dp_neg(x)));
}
