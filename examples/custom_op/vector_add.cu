/* my::vector_add on CUDA. Its device is current already, and dp_gpu::launch uses the current
 * stream. */
#include "my_ops_kernels.h"

#include <libdispatch/kernel/launch.cuh>

namespace {

constexpr int block_size = 256;

template <typename Element>
__global__ void add(Element *out, const Element *a, int64_t a_stride, const Element *b,
                    int64_t b_stride, int64_t count) {
    const int64_t i = dp_gpu::thread_index();
    if (i < count) out[i] = a[i * a_stride] + b[i * b_stride];
}

template <typename Element>
dp_status launch_add(dp_tensor *out, const dp_tensor *a, const dp_tensor *b) {
    const int64_t count = dp_numel(out);
    return DP_CUDA_CHECK(dp_gpu::launch(
        add<Element>, dp_gpu::grid_for(dp_device_of(out), count, block_size),
        static_cast<Element *>(dp_data(out)), static_cast<const Element *>(dp_data(a)),
        dp_stride(a, 0), static_cast<const Element *>(dp_data(b)), dp_stride(b, 0), count));
}

} // namespace

dp_status vector_add_cuda(dp_tensor *out, const dp_tensor *self, const dp_tensor *other) {
    if (dp_numel(out) == 0) return DP_OK; /* CUDA refuses a grid with no blocks */
    switch (dp_dtype_of(out)) {
    case DP_F32: return launch_add<float>(out, self, other);
    case DP_F64: return launch_add<double>(out, self, other);
    case DP_I32: return launch_add<uint32_t>(out, self, other);
    default: return launch_add<uint64_t>(out, self, other);
    }
}
