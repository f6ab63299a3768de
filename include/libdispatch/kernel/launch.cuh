/* Launching a kernel on the current stream. */
#ifndef LIBDISPATCH_KERNEL_LAUNCH_CUH
#define LIBDISPATCH_KERNEL_LAUNCH_CUH

#include <libdispatch/kernel/cuda.h>

namespace dp_gpu {

/* Note [PDL]
 * A kernel normally starts over a microsecond after the previous kernel has ended. Since Hopper,
 * programmatic dependent launch (PDL) lets it start while the previous kernel is still running.
 * Such a launch also costs the host less. A kernel may be launched with PDL only if each of its
 * threads calls pdl_wait before it touches global memory. */

/* Waits until the previous kernel has ended and its writes are visible. */
__device__ inline void pdl_wait() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* A PDL kernel that follows may start once each block has called this function, or has ended. Call
 * it late: the next kernel's blocks go wherever there is room at that moment, so a long kernel with
 * one block for each multiprocessor may get two blocks on some of them. */
__device__ inline void pdl_launch_dependents() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

struct grid {
    dp_device device;
    int64_t blocks; /* along x, the only axis that goes past 65535 */
    int block_size;
    int blocks_y = 1;
    bool use_pdl = false;    /* see Note [PDL] */
    size_t shared_bytes = 0; /* of dynamic shared memory */

    grid with_pdl() const {
        return {device, blocks, block_size, blocks_y, true, shared_bytes};
    }
};

/* The grid with a thread for each of `count` items, of which there is at least one. */
inline grid grid_for(dp_device device, int64_t count, int block_size) {
    return {device, dp_divide_up(count, block_size), block_size};
}

/* The running thread's index in a grid from grid_for. The last block may reach past `count`. */
__device__ inline int64_t thread_index() {
    return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

namespace detail {

/* For host code that many launchers call. If it were inlined into each launcher, it would take
 * longer to compile than the kernels do. It is hidden because, like all of cuda.h, it must act on
 * the runtime that its own file links. */
#define DP_HOST_NOINLINE __attribute__((noinline, visibility("hidden"))) inline

/* pdl_wait does nothing in code that was compiled for an architecture before Hopper, whichever GPU
 * runs the code. Asking the runtime about a kernel costs as much as PDL saves, so the answers are
 * cached. A slot holds the key, with the answer in the low bit. */
DP_HOST_NOINLINE bool is_compiled_for_pdl(const void *kernel, dp_device device) {
    constexpr int hash_bits = 12;
    static uint64_t cache[1 << hash_bits];
    const uint64_t key = reinterpret_cast<uintptr_t>(kernel) * DP_MAX_DEVICES + device.index;
    uint64_t *slot = &cache[key * 0x9e3779b97f4a7c15 >> (64 - hash_bits)];
    const uint64_t cached = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if (DP_LIKELY(cached >> 1 == key)) return cached & 1;

    cudaFuncAttributes attributes;
    if (cudaFuncGetAttributes(&attributes, kernel) != cudaSuccess) {
        (void)cudaGetLastError(); /* the launch gets the same error, and handles it */
        return false;
    }
    const bool has_pdl = attributes.ptxVersion >= 90;
    __atomic_store_n(slot, key << 1 | has_pdl, __ATOMIC_RELAXED);
    return has_pdl;
}

/* A runtime before 12.3 cannot capture a PDL launch in a graph. */
inline bool should_use_pdl(const void *kernel, const grid &shape) {
    return CUDART_VERSION >= 12030 && shape.use_pdl && is_compiled_for_pdl(kernel, shape.device);
}

DP_HOST_NOINLINE cudaError_t launch_untyped(const void *kernel, const grid &shape,
                                            void **parameters) {
    if (shape.blocks > INT32_MAX) return cudaErrorInvalidConfiguration;
    cudaLaunchConfig_t config = {};
    config.gridDim =
        dim3(static_cast<unsigned>(shape.blocks), static_cast<unsigned>(shape.blocks_y));
    config.blockDim = static_cast<unsigned>(shape.block_size);
    config.dynamicSmemBytes = shape.shared_bytes;
    config.stream = dp_cuda_stream(shape.device);
    cudaLaunchAttribute pdl;
    if (should_use_pdl(kernel, shape)) {
        pdl.id = cudaLaunchAttributeProgrammaticStreamSerialization;
        pdl.val.programmaticStreamSerializationAllowed = 1;
        config.attrs = &pdl;
        config.numAttrs = 1;
    }
    const cudaError_t error = cudaLaunchKernelExC(&config, kernel, parameters);
    if (!dp_cuda_recover_from_oom(shape.device, error)) return error;
    return cudaLaunchKernelExC(&config, kernel, parameters);
}

} // namespace detail

/* Launches a kernel on the current stream; pass the result to DP_CUDA_CHECK. The result is the
 * status of this launch, whereas cudaGetLastError after <<<>>> may give the error of any earlier
 * call. */
template <typename... Parameters, typename... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), grid shape, const Arguments &...arguments) {
    return [&](const Parameters &...converted) {
        const void *parameters[] = {__builtin_addressof(converted)..., nullptr};
        return detail::launch_untyped(reinterpret_cast<const void *>(kernel), shape,
                                      const_cast<void **>(parameters));
    }(arguments...);
}

} // namespace dp_gpu

#endif
