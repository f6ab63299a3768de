/* nll_loss and its backward. They touch one element of each sample, so launches are what they cost,
 * and one kernel in double serves every dtype. */
#include "ops/loss/loss.h"

#include "cuda/common/row_reduce.cuh"
#include "cuda/runtime/device_errors.h"
#include "ops_kernels.h"
#include <libdispatch/kernel/copy.h>

namespace {

using dp_gpu::teams;

constexpr int block_size = 256;
constexpr auto early = dp_gpu::kernel_start::early;

struct samples {
    dp_nll nll;
    dp_cuda_bounds classes;

    dp_status prepare(const char *op_name, const dp_tensor *self, const dp_tensor *target,
                      const dp_tensor *weight, int64_t reduction, int64_t ignore_index) {
        DP_TRY(dp_prepare_nll(&nll, self, target, weight, reduction, ignore_index));
        return dp_cuda_make_bounds(&classes, nll.device, op_name, "target", nll.classes);
    }

    __device__ double load(const char *tensor, int64_t index) const {
        return dp_load_real(tensor + index * dp_element_size(nll.dtype), nll.dtype);
    }

    __device__ void store(char *tensor, int64_t index, double value) const {
        dp_store_real(tensor + index * dp_element_size(nll.dtype), nll.dtype, value);
    }

    __device__ void store_total(char *total_weight, double value) const {
        dp_store_real(total_weight, dp_compute_dtype(nll.dtype), value);
    }
};

struct term {
    double loss, weight;
};

/* A bad target gives NaN, so that its loss misleads nobody before the fault is reported. */
__device__ term term_of(const samples &all, const char *input, int64_t sample) {
    const int64_t target = all.nll.targets[sample];
    if (target == all.nll.ignore_index) return {0, 0};
    if (!dp_cuda_check_index(all.classes, target)) return {NAN, 0};
    const double weight = dp_nll_weight(&all.nll, target);
    return {-weight * all.load(input, sample * all.nll.classes + target), weight};
}

__global__ void each_loss(char *output, char *total_weight, const char *input, const samples all) {
    dp_gpu::await_earlier_kernel();
    const int64_t sample = dp_gpu::thread_index();
    if (sample == 0) all.store_total(total_weight, 0);
    if (sample < all.nll.batch) all.store(output, sample, term_of(all, input, sample).loss);
}

/* One block, in which the first team does the work. */
__global__ void __launch_bounds__(teams::block_size)
    total_loss(char *output, char *total_weight, const char *input, const samples all,
               const teams team) {
    const auto add = [](term a, term b) { return term{a.loss + b.loss, a.weight + b.weight}; };
    term total = {0, 0};
    dp_gpu::await_earlier_kernel();
    if (team.row() == 0)
        for (int64_t sample = team.member(); sample < all.nll.batch; sample += team.size())
            total = add(total, term_of(all, input, sample));
    total = team.collect(total, add);
    if (threadIdx.x != 0) return;
    const bool is_mean = all.nll.reduction == DP_REDUCTION_MEAN;
    all.store(output, 0, is_mean ? total.loss / total.weight : total.loss);
    all.store_total(total_weight, total.weight);
}

/* A thread takes a sample, in a gradient that is all zeros; or if it `clears`, an element. */
__global__ void scatter_gradients(char *grad_input, const char *grad, const char *total_weight,
                                  const samples all, const bool clears) {
    dp_gpu::await_earlier_kernel();
    const int64_t thread = dp_gpu::thread_index();
    const int64_t sample = clears ? thread / all.nll.classes : thread;
    if (sample >= all.nll.batch) return;
    if (clears) all.store(grad_input, thread, 0);
    const int64_t target = all.nll.targets[sample];
    if (target == all.nll.ignore_index || !dp_cuda_check_index(all.classes, target)) return;
    const int64_t element = sample * all.nll.classes + target;
    if (clears && thread != element) return;
    double scale = all.load(grad, all.nll.reduction == DP_REDUCTION_NONE ? sample : 0);
    if (all.nll.reduction == DP_REDUCTION_MEAN)
        scale /= dp_load_real(total_weight, dp_compute_dtype(all.nll.dtype));
    all.store(grad_input, element, -dp_nll_weight(&all.nll, target) * scale);
}

} // namespace

dp_status nll_loss_cuda(dp_tensor *output, dp_tensor *total_weight, const dp_tensor *self,
                        const dp_tensor *target, const dp_tensor *weight, int64_t reduction,
                        int64_t ignore_index) {
    samples all;
    DP_TRY(all.prepare("aten::nll_loss_forward", self, target, weight, reduction, ignore_index));
    DP_TRY(dp_status_of(self = dp_dense(self, all.nll.dtype)));
    char *losses = output->impl->data, *weights = total_weight->impl->data;

    if (output->impl->ndim == 0) {
        const dp_gpu::grid shape = {all.nll.device, 1, teams::block_size};
        return DP_CUDA_CHECK(dp_gpu::launch(total_loss, shape.starting(early), losses, weights,
                                            self->impl->data, all, teams(1, all.nll.batch, false)));
    }
    /* An empty batch has a total weight too. */
    const dp_gpu::grid shape =
        dp_gpu::grid_for(all.nll.device, dp_max_i64(all.nll.batch, 1), block_size);
    return DP_CUDA_CHECK(
        dp_gpu::launch(each_loss, shape.starting(early), losses, weights, self->impl->data, all));
}

dp_status nll_loss_backward_cuda(dp_tensor *out, const dp_tensor *grad_output,
                                 const dp_tensor *self, const dp_tensor *target,
                                 const dp_tensor *weight, int64_t reduction, int64_t ignore_index,
                                 const dp_tensor *total_weight) {
    if (out->impl->numel == 0) return DP_OK;
    samples all;
    DP_TRY(all.prepare("aten::nll_loss_backward", self, target, weight, reduction, ignore_index));
    DP_TRY(dp_status_of(grad_output = dp_dense(grad_output, all.nll.dtype)));

    /* The runtime clears memory faster, but for a small gradient its call is what costs. */
    constexpr int64_t most_to_clear = 1 << 17;
    const int64_t numel = out->impl->numel;
    const bool clears = numel <= most_to_clear;
    const auto bytes = static_cast<size_t>(numel * dp_element_size(all.nll.dtype));
    if (!clears)
        DP_TRY(DP_CUDA_CHECK(
            cudaMemsetAsync(out->impl->data, 0, bytes, dp_cuda_stream(all.nll.device))));
    const dp_gpu::grid shape =
        dp_gpu::grid_for(all.nll.device, clears ? numel : all.nll.batch, block_size);
    return DP_CUDA_CHECK(dp_gpu::launch(scatter_gradients, shape.starting(early), out->impl->data,
                                        grad_output->impl->data, total_weight->impl->data, all,
                                        clears));
}
