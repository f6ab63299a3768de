/* Launching a kernel on the current stream. */
#ifndef LIBDISPATCH_KERNEL_LAUNCH_CUH
#define LIBDISPATCH_KERNEL_LAUNCH_CUH

#include <libdispatch/graph.h>
#include <libdispatch/kernel/cuda.h>

namespace dp_gpu {

/* Note [Early starts]
 * A kernel takes over a microsecond to start after the one before it has ended. Since Hopper it may
 * start sooner, if each of its threads calls await_earlier_kernel before it touches memory. Such a
 * launch also costs the host less. `early_in_graphs` asks for it only while capturing. */
enum class kernel_start { in_order, early_in_graphs, early };

__device__ inline void await_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* The next kernel may start once each block has called this, or has ended. Call it late: its
 * blocks go wherever there is room at that moment, so a long kernel with one for each
 * multiprocessor may find them doubled up. */
__device__ inline void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

struct grid {
    dp_device device;
    int64_t blocks; /* along x, the only axis that goes past 65535 */
    int block_size;
    int layers = 1; /* along y */
    kernel_start when = kernel_start::in_order;

    grid starting(kernel_start time) const {
        return {device, blocks, block_size, layers, time};
    }
};

/* The grid with a thread for each of `count` items, of which there is at least one. */
inline grid grid_for(dp_device device, int64_t count, int block_size) {
    return {device, dp_divide_up(count, block_size), block_size};
}

/* The running thread's place in such a grid. The last block may reach past `count`. */
__device__ inline int64_t thread_index() {
    return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

namespace detail {

/* For host code that many kernels share. Inlined into each launcher, it takes longer to compile
 * than the kernels do. Like all of cuda.h, it must act on the runtime that its own file links. */
#define DP_SHARED_BY_LAUNCHERS __attribute__((noinline, visibility("hidden"))) inline

/* Code that was compiled for an older chip does not wait, whichever it runs on. Asking the runtime
 * costs what an early start saves, so each answer is kept, in the low bit of its question. */
DP_SHARED_BY_LAUNCHERS bool is_compiled_to_wait(const void *kernel, dp_device device) {
    constexpr int hash_bits = 12;
    static uint64_t answers[1 << hash_bits];
    const uint64_t question = reinterpret_cast<uintptr_t>(kernel) * DP_MAX_DEVICES + device.index;
    uint64_t *slot = &answers[question * 0x9e3779b97f4a7c15 >> (64 - hash_bits)];
    const uint64_t kept = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if (DP_LIKELY(kept >> 1 == question)) return kept & 1;

    cudaFuncAttributes code;
    if (cudaFuncGetAttributes(&code, kernel) != cudaSuccess) {
        (void)cudaGetLastError(); /* the launch meets it again, and can act on it */
        return false;
    }
    const bool waits = code.ptxVersion >= 90;
    __atomic_store_n(slot, question << 1 | waits, __ATOMIC_RELAXED);
    return waits;
}

/* A runtime before 12.3 cannot capture an early start. */
inline bool starts_early(const void *kernel, const grid &shape) {
    if (CUDART_VERSION < 12030 || shape.when == kernel_start::in_order) return false;
    if (shape.when == kernel_start::early_in_graphs && !dp_is_capturing()) return false;
    return is_compiled_to_wait(kernel, shape.device);
}

DP_SHARED_BY_LAUNCHERS cudaError_t launch_with(const void *kernel, const grid &shape,
                                               void **parameters) {
    if (shape.blocks > INT32_MAX) return cudaErrorInvalidConfiguration;
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(static_cast<unsigned>(shape.blocks), static_cast<unsigned>(shape.layers));
    config.blockDim = static_cast<unsigned>(shape.block_size);
    config.stream = dp_cuda_stream(shape.device);
    cudaLaunchAttribute early;
    if (starts_early(kernel, shape)) {
        early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
        early.val.programmaticStreamSerializationAllowed = 1;
        config.attrs = &early;
        config.numAttrs = 1;
    }
    const cudaError_t error = cudaLaunchKernelExC(&config, kernel, parameters);
    if (!dp_cuda_made_room(shape.device, error)) return error;
    return cudaLaunchKernelExC(&config, kernel, parameters);
}

} // namespace detail

/* For DP_CUDA_CHECK. Gives the status of this launch, where cudaGetLastError after <<<>>> may give
 * that of any earlier call. */
template <typename... Parameters, typename... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), grid shape, const Arguments &...arguments) {
    return [&](const Parameters &...converted) {
        const void *parameters[] = {__builtin_addressof(converted)..., nullptr};
        return detail::launch_with(reinterpret_cast<const void *>(kernel), shape,
                                   const_cast<void **>(parameters));
    }(arguments...);
}

} // namespace dp_gpu

#endif
