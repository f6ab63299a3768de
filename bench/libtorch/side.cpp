/* libtorch's side: its operands and reports. What it times is in calls.h. */
#include "calls.h"
#include "graph.h"
#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/ops/from_blob.h>
#include <cstdio>
#include <torch/version.h>

namespace {

at::DeviceType device;

Tensor tensor_of(const operand &given, at::ScalarType dtype) {
    Tensor tensor = at::from_blob(given.values, at::IntArrayRef(given.sizes, given.ndim));
    tensor = tensor.to(device).clone().to(given.is_index ? at::kLong : dtype);
    if (given.is_transposed) tensor = tensor.t();
    if (given.is_channels_last) tensor = tensor.clone(at::MemoryFormat::ChannelsLast);
    if (given.needs_grad) tensor.requires_grad_();
    return tensor;
}

Tensor replay(job &work) {
    work.replay();
    return work.replayed;
}

void report(const char *role, const Tensor &tensor) {
    const Tensor sample = tensor.detach().flatten().slice(0, {}, {}, report_step(tensor.numel()));
    const int size = static_cast<int>(tensor.element_size());
    const Tensor floats = sample.contiguous().to(at::kCPU, size == 8 ? at::kDouble : at::kFloat);
    report_tensor(role, size, tensor.sizes().data(), static_cast<int>(tensor.dim()),
                  floats.data_ptr());
}

} // namespace

void side_open(bool on_cuda) {
    device = on_cuda ? at::kCUDA : at::kCPU;
    if (on_cuda && !at::hasCUDA()) errx(EXIT_FAILURE, "libtorch finds no GPU");
    at::globalContext().setAllowTF32CuDNN(false); /* as in libdispatch, and as for its products */
    const char *blas = at::hasMKL() ? ", with MKL" : ", without MKL";
    std::printf("libtorch %s%s\n", TORCH_VERSION, on_cuda ? "" : blas);
}

job *side_start(const char *function, precision dtype, const operand *operands, int count) {
    const auto type = dtype == BFLOAT16  ? at::kBFloat16
                      : dtype == FLOAT64 ? at::kDouble
                                         : at::kFloat;
    auto *work = new job;
    for (const auto &entry : functions)
        if (entry.name == function) work->function = entry.function;
    if (!work->function) errx(EXIT_FAILURE, "there is no function named '%s'", function);
    for (const operand &given : at::ArrayRef<operand>(operands, count))
        work->operands.push_back(tensor_of(given, type));
    return work;
}

void side_end(job *work) {
    delete work;
}

void side_capture(job *work) {
    capture(*work);
    work->function = replay;
}

void side_repeat(job *work, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        work->function(*work);
        work->further.clear();
    }
    if (device == at::kCUDA) at::accelerator::synchronizeDevice(0);
}

void side_report(job *work) {
    work->is_reporting = true;
    if (const Tensor result = work->function(*work); result.defined()) report("result", result);
    work->is_reporting = false;
    for (const Tensor &result : std::exchange(work->further, {})) report("result", result);
    for (const Tensor &tensor : work->operands) {
        report("operand", tensor);
        if (tensor.grad().defined()) report("gradient", tensor.grad());
    }
}
