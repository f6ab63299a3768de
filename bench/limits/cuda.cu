/* The limits on a GPU: the driver's copy, and hand-written kernels on the default stream. */
#include "kernels.h"
#include "mish.h"

#include <cstdio>
#include <cstdlib>
#include <err.h>

namespace {

constexpr int BLOCK = 256;

void check(cudaError_t status) {
    if (status != cudaSuccess) errx(EXIT_FAILURE, "%s", cudaGetErrorString(status));
}

struct add_element {
    static constexpr bool is_binary = true;
    static __device__ float of(float x, float y) {
        return x + y;
    }
};

struct mish_element {
    static constexpr bool is_binary = false;
    static __device__ float of(float x, float) {
        return mish_of(x);
    }
};

struct gradient_element {
    static constexpr bool is_binary = true;
    static __device__ float of(float x, float grad) {
        return mish_gradient_of(x, grad);
    }
};

/* Each thread moves 16 bytes. */
template <typename Element>
__global__ void map_kernel(float4 *out, const float4 *xs, const float4 *ys, unsigned count) {
    const unsigned i = blockIdx.x * BLOCK + threadIdx.x;
    if (i >= count) return;
    const float4 x = xs[i], y = Element::is_binary ? ys[i] : x;
    out[i] = {Element::of(x.x, y.x), Element::of(x.y, y.y), Element::of(x.z, y.z),
              Element::of(x.w, y.w)};
}

template <typename Element> void map_into(float *out, const job *work) {
    const operand *given = work->operands;
    if (given[0].count % 4) errx(EXIT_FAILURE, "a hand-written kernel takes floats in fours");
    const auto count = static_cast<unsigned>(given[0].count / 4);
    map_kernel<Element><<<(count + BLOCK - 1) / BLOCK, BLOCK>>>(
        reinterpret_cast<float4 *>(out), reinterpret_cast<const float4 *>(given[0].values),
        reinterpret_cast<const float4 *>(given[1].values), count);
}

template <typename Element> void map(const job *work) {
    map_into<Element>(work->result, work);
}

__global__ void add_pdl_kernel(float *out, const float *xs, const float *ys, unsigned count) {
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
    const unsigned i = blockIdx.x * BLOCK + threadIdx.x;
    if (i < count) out[i] = xs[i] + ys[i];
}

/* Launched as libdispatch's are, to start before the kernel ahead of it has ended. */
void add_pdl(const job *work) {
    const operand *given = work->operands;
    const auto count = static_cast<unsigned>(given[0].count);
    cudaLaunchAttribute pdl = {};
    pdl.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    pdl.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config = {(count + BLOCK - 1) / BLOCK, BLOCK, 0, nullptr, &pdl, 1};
    check(cudaLaunchKernelEx(&config, add_pdl_kernel, work->result, given[0].values,
                             given[1].values, count));
}

void mish_backward(const job *work) {
    map_into<mish_element>(work->scratch, work);
    map<gradient_element>(work);
}

void copy(const job *work) {
    const operand &x = work->operands[0];
    check(
        cudaMemcpyAsync(work->result, x.values, x.count * sizeof(float), cudaMemcpyDeviceToDevice));
}

} // namespace

const kernel kernels[] = {
    {"copy_pass", copy, nullptr, 0},
    {"add", map<add_element>, report_result, 0},
    {"add_pdl", add_pdl, report_result, 0},
    {"mish", map<mish_element>, report_result, 0},
    {"mish_backward", mish_backward, report_result, 0},
    {nullptr, nullptr, nullptr, 0},
};

void side_open(bool on_cuda) {
    if (!on_cuda) errx(EXIT_FAILURE, "these limits are a GPU's");
    check(cudaSetDevice(0));
    std::printf("limits by nvcc %d.%d\n", __CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__);
}

float *device_allocate(int64_t count) {
    float *values;
    check(cudaMalloc(&values, count * sizeof *values));
    return values;
}

void device_free(float *values) {
    check(cudaFree(values));
}

void device_copy(float *to, const float *from, int64_t count) {
    check(cudaMemcpy(to, from, count * sizeof *to, cudaMemcpyDefault));
}

void device_wait(void) {
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
}
