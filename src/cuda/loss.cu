/* nll_loss and its backward. They touch one element of each sample, so the launch takes most of the
 * time, and one kernel that computes in double serves every dtype. */
#include "ops/loss/loss.h"

#include "cuda/common/block_reduce.cuh"
#include "cuda/runtime/device_errors.h"
#include "ops_kernels.h"
#include <libdispatch/kernel/copy.h>

namespace {

using dp_gpu::reduce_config;

constexpr int block_size = 256;

struct nll_arguments {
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
__device__ term term_of(const nll_arguments &args, const char *input, int64_t sample) {
    const int64_t target = args.nll.targets[sample];
    if (target == args.nll.ignore_index) return {0, 0};
    if (!dp_cuda_check_index(args.classes, target)) return {NAN, 0};
    const double weight = dp_nll_weight(&args.nll, target);
    return {-weight * args.load(input, sample * args.nll.classes + target), weight};
}

__global__ void nll_loss_unreduced(char *output, char *total_weight, const char *input,
                                   const nll_arguments args) {
    dp_gpu::pdl_wait();
    const int64_t sample = dp_gpu::thread_index();
    if (sample == 0) args.store_total(total_weight, 0);
    if (sample < args.nll.batch) args.store(output, sample, term_of(args, input, sample).loss);
}

/* Runs as one block, whose first group of threads does the work. */
__global__ void __launch_bounds__(reduce_config::block_size)
    nll_loss_reduced(char *output, char *total_weight, const char *input, const nll_arguments args,
                     const reduce_config config) {
    const auto add = [](term a, term b) { return term{a.loss + b.loss, a.weight + b.weight}; };
    term total = {0, 0};
    dp_gpu::pdl_wait();
    if (config.row() == 0)
        for (int64_t sample = config.thread_in_row(); sample < args.nll.batch;
             sample += config.threads_per_row())
            total = add(total, term_of(args, input, sample));
    total = config.block_reduce_to_first(total, add);
    if (threadIdx.x != 0) return;
    const bool is_mean = args.nll.reduction == DP_REDUCTION_MEAN;
    args.store(output, 0, is_mean ? total.loss / total.weight : total.loss);
    args.store_total(total_weight, total.weight);
}

/* If `zero_fills`, a thread takes one element of the gradient, and first sets it to zero. Otherwise
 * the gradient is already zero, and a thread takes one sample. */
__global__ void nll_loss_backward_kernel(char *grad_input, const char *grad,
                                         const char *total_weight, const nll_arguments args,
                                         const bool zero_fills) {
    dp_gpu::pdl_wait();
    const int64_t thread = dp_gpu::thread_index();
    const int64_t sample = zero_fills ? thread / args.nll.classes : thread;
    if (sample >= args.nll.batch) return;
    if (zero_fills) args.store(grad_input, thread, 0);
    const int64_t target = args.nll.targets[sample];
    if (target == args.nll.ignore_index || !dp_cuda_check_index(args.classes, target)) return;
    const int64_t element = sample * args.nll.classes + target;
    if (zero_fills && thread != element) return;
    double scale = args.load(grad, args.nll.reduction == DP_REDUCTION_NONE ? sample : 0);
    if (args.nll.reduction == DP_REDUCTION_MEAN)
        scale /= dp_load_real(total_weight, dp_compute_dtype(args.nll.dtype));
    args.store(grad_input, element, -dp_nll_weight(&args.nll, target) * scale);
}

} // namespace

dp_status nll_loss_cuda(dp_tensor *output, dp_tensor *total_weight, const dp_tensor *self,
                        const dp_tensor *target, const dp_tensor *weight, int64_t reduction,
                        int64_t ignore_index) {
    nll_arguments args;
    DP_TRY(args.prepare("aten::nll_loss_forward", self, target, weight, reduction, ignore_index));
    DP_TRY(dp_status_of(self = dp_dense(self, args.nll.dtype)));
    char *losses = output->impl->data, *weights = total_weight->impl->data;

    if (output->impl->ndim == 0) {
        const dp_gpu::grid shape = {args.nll.device, 1, reduce_config::block_size};
        return DP_CUDA_CHECK(dp_gpu::launch(nll_loss_reduced, shape.with_pdl(), losses, weights,
                                            self->impl->data, args,
                                            reduce_config(1, args.nll.batch, false)));
    }
    /* An empty batch has a total weight too. */
    const dp_gpu::grid shape =
        dp_gpu::grid_for(args.nll.device, dp_max_i64(args.nll.batch, 1), block_size);
    return DP_CUDA_CHECK(dp_gpu::launch(nll_loss_unreduced, shape.with_pdl(), losses, weights,
                                        self->impl->data, args));
}

dp_status nll_loss_backward_cuda(dp_tensor *out, const dp_tensor *grad_output,
                                 const dp_tensor *self, const dp_tensor *target,
                                 const dp_tensor *weight, int64_t reduction, int64_t ignore_index,
                                 const dp_tensor *total_weight) {
    if (out->impl->numel == 0) return DP_OK;
    nll_arguments args;
    DP_TRY(args.prepare("aten::nll_loss_backward", self, target, weight, reduction, ignore_index));
    DP_TRY(dp_status_of(grad_output = dp_dense(grad_output, args.nll.dtype)));

    /* cudaMemsetAsync is faster, but for a small gradient the extra call costs more than it
     * saves. */
    constexpr int64_t max_to_zero_fill = 1 << 17;
    const int64_t numel = out->impl->numel;
    const bool zero_fills = numel <= max_to_zero_fill;
    const auto bytes = static_cast<size_t>(numel * dp_element_size(args.nll.dtype));
    if (!zero_fills)
        DP_TRY(DP_CUDA_CHECK(
            cudaMemsetAsync(out->impl->data, 0, bytes, dp_cuda_stream(args.nll.device))));
    const dp_gpu::grid shape =
        dp_gpu::grid_for(args.nll.device, zero_fills ? numel : args.nll.batch, block_size);
    return DP_CUDA_CHECK(dp_gpu::launch(nll_loss_backward_kernel, shape.with_pdl(), out->impl->data,
                                        grad_output->impl->data, total_weight->impl->data, args,
                                        zero_fills));
}
