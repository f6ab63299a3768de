// Adds two vectors, and ends.
#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>

int main() {
    const at::Tensor sum = at::ones({4}).add(at::ones({4}));
    return sum.const_data_ptr<float>()[3] == 2 ? 0 : 1;
}
