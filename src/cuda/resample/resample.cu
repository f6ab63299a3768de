/* The resampler; see Note [Taps].
 *
 * Finding a pixel's sources costs more than moving it, so a thread uses them several times: for a
 * 16-byte vector of channels in channels-last, and in any layout for a few planes. */
#include "cuda/common/bits.cuh"
#include "ops/resample/taps.h"
#include "ops_kernels.h"
#include <libdispatch/internal/aligned_vector.cuh>
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

using namespace dp_gpu;

namespace {

constexpr int block_size = 256;

/* The result as planes x depth x height x width x vectors, with a thread for each vector of each
 * `planes_per_thread` planes. Pitches and offsets count vectors. */
struct thread_layout {
    int64_t threads, planes, source_pitch, result_pitch;
    int planes_per_thread;
    fast_divider vectors, sizes[DP_AXIS_COUNT];

    struct place {
        int64_t vector, position[DP_AXIS_COUNT];
        int64_t source_plane, result; /* offsets in the thread's first plane */
        int planes;
    };

    static thread_layout of(const dp_resample_job &job, int64_t vectors, int planes_per_thread) {
        thread_layout layout = {
            0, job.planes, vectors, vectors, planes_per_thread, fast_divider::of(vectors), {}};
        for (int axis = 0; axis < DP_AXIS_COUNT; axis++) {
            layout.sizes[axis] = fast_divider::of(dp_result_size(&job, axis));
            layout.source_pitch *= dp_source_size(&job, axis);
            layout.result_pitch *= dp_result_size(&job, axis);
        }
        layout.threads = layout.result_pitch * dp_divide_up(job.planes, planes_per_thread);
        return layout;
    }

    grid grid_on(dp_device device) const {
        return grid_for(device, threads, block_size).with_pdl();
    }

    __device__ place find(int64_t thread) const {
        place found;
        int64_t rest = vectors.divide(thread);
        found.vector = thread - rest * vectors.value;
#pragma unroll
        for (int axis = DP_AXIS_COUNT - 1; axis >= 0; axis--) {
            const int64_t outer = sizes[axis].divide(rest);
            found.position[axis] = rest - outer * sizes[axis].value;
            rest = outer;
        }
        const int64_t plane = rest * planes_per_thread;
        found.source_plane = plane * source_pitch;
        found.result = thread + (plane - rest) * result_pitch;
        found.planes = static_cast<int>(dp_min_i64(planes - plane, planes_per_thread));
        return found;
    }
};

template <typename Bits> constexpr int gathered_planes = sizeof(Bits) < 16 ? 16 : 4;

template <typename Bits>
__global__ void __launch_bounds__(block_size)
    gather_pixels_kernel(const __grid_constant__ dp_resample_job job,
                         const __grid_constant__ thread_layout layout) {
    pdl_wait();
    if (thread_index() >= layout.threads) return;
    const auto place = layout.find(thread_index());
    int64_t pixel = 0;
#pragma unroll
    for (int axis = 0; axis < DP_AXIS_COUNT; axis++)
        pixel = pixel * job.axes[axis].in + dp_source_of(&job.axes[axis], place.position[axis]);
    const Bits *source = reinterpret_cast<const Bits *>(job.source) + place.source_plane +
                         pixel * layout.vectors.value + place.vector;
    Bits *result = reinterpret_cast<Bits *>(job.result) + place.result;
    Bits values[gathered_planes<Bits>] = {};
#pragma unroll
    for (int i = 0; i < gathered_planes<Bits>; i++)
        if (i < place.planes) values[i] = source[i * layout.source_pitch];
#pragma unroll
    for (int i = 0; i < gathered_planes<Bits>; i++)
        if (i < place.planes) result[i * layout.result_pitch] = values[i];
}

/* The grid's y axis is the resampler's. */
__global__ void __launch_bounds__(block_size)
    fill_tables_kernel(const __grid_constant__ dp_resample_job job) {
    pdl_wait();
    dp_fill_table(&job.axes[blockIdx.y], thread_index(), job.is_transposed, job.dtype);
}

template <int width> constexpr int blended_planes = width == 1 ? 8 : 2;

template <typename Element>
using blend_t = std::conditional_t<std::is_same_v<Element, double>, double, float>;

template <typename Number> __device__ Number weight_of(const dp_tap &tap) {
    if constexpr (std::is_same_v<Number, double>) return tap.weight.f64;
    else return tap.weight.f32;
}

template <typename Element, int width>
__global__ void __launch_bounds__(block_size)
    blend_pixels_kernel(const __grid_constant__ dp_resample_job job,
                        const __grid_constant__ thread_layout layout) {
    using Number = blend_t<Element>;
    using raw = raw_vector<Element, width>;
    constexpr int planes = blended_planes<width>;
    pdl_wait();
    if (thread_index() >= layout.threads) return;
    const auto place = layout.find(thread_index());
    const dp_axis *axes = job.axes;
    const dp_run slices = axes[DP_DEPTH].lists[place.position[DP_DEPTH]];
    const dp_run rows = axes[DP_HEIGHT].lists[place.position[DP_HEIGHT]];
    const dp_run columns = axes[DP_WIDTH].lists[place.position[DP_WIDTH]];
    const raw *source =
        reinterpret_cast<const raw *>(job.source) + place.source_plane + place.vector;

    Number totals[planes][width] = {};
#pragma unroll 1
    for (int64_t z = slices.begin; z < slices.end; z++) {
        const dp_tap slice = axes[DP_DEPTH].taps[z];
#pragma unroll 1
        for (int64_t y = rows.begin; y < rows.end; y++) {
            const dp_tap row = axes[DP_HEIGHT].taps[y];
            const int64_t first = (slice.source * dp_source_size(&job, DP_HEIGHT) + row.source) *
                                  dp_source_size(&job, DP_WIDTH);
            const Number row_weight = weight_of<Number>(slice) * weight_of<Number>(row);
#pragma unroll 2
            for (int64_t x = columns.begin; x < columns.end; x++) {
                const dp_tap column = axes[DP_WIDTH].taps[x];
                const Number weight = row_weight * weight_of<Number>(column);
                const raw *pixel = source + (first + column.source) * layout.vectors.value;
                raw loaded[planes] = {};
#pragma unroll
                for (int i = 0; i < planes; i++)
                    if (i < place.planes) loaded[i] = pixel[i * layout.source_pitch];
#pragma unroll
                for (int i = 0; i < planes; i++) {
                    const auto values = loaded[i].unpack();
#pragma unroll
                    for (int j = 0; j < width; j++)
                        totals[i][j] += weight * Number(values.elements[j]);
                }
            }
        }
    }
#pragma unroll
    for (int i = 0; i < planes; i++) {
        if (i >= place.planes) continue;
        const int64_t offset = place.result + i * layout.result_pitch;
        if constexpr (width > 1) reinterpret_cast<raw *>(job.result)[offset] = raw::of(totals[i]);
        else if constexpr (std::is_same_v<Element, uint8_t>)
            reinterpret_cast<uint8_t *>(job.result)[offset] = dp_round_to_byte(totals[i][0]);
        else reinterpret_cast<Element *>(job.result)[offset] = Element(totals[i][0]);
    }
}

/* Whether each pixel is whole, aligned vectors. */
bool has_vectors(const dp_resample_job &job) {
    return (job.inner * dp_element_size(job.dtype) | reinterpret_cast<uintptr_t>(job.source) |
            reinterpret_cast<uintptr_t>(job.result)) %
               16 ==
           0;
}

template <typename Bits> dp_status gather_pixels(const dp_resample_job &job) {
    const int64_t vectors = job.inner * dp_element_size(job.dtype) / int64_t{sizeof(Bits)};
    const thread_layout layout = thread_layout::of(job, vectors, gathered_planes<Bits>);
    return DP_CUDA_CHECK(
        launch(gather_pixels_kernel<Bits>, layout.grid_on(job.device), job, layout));
}

template <typename Element, int width> dp_status blend_pixels(const dp_resample_job &job) {
    const thread_layout layout = thread_layout::of(job, job.inner / width, blended_planes<width>);
    return DP_CUDA_CHECK(
        launch(blend_pixels_kernel<Element, width>, layout.grid_on(job.device), job, layout));
}

} // namespace

dp_status resample_cuda(const dp_resample_job *job) {
    if (job->copies && has_vectors(*job)) return gather_pixels<uint4>(*job);
    if (job->copies)
        return visit_bits(job->dtype,
                          [job](auto bits) { return gather_pixels<decltype(bits)>(*job); });

    int64_t longest = 1;
    for (const dp_axis &axis : job->axes)
        longest = dp_max_i64(longest, dp_max_i64(axis.in, axis.out));
    grid tables = grid_for(job->device, longest, block_size).with_pdl();
    tables.blocks_y = DP_AXIS_COUNT;
    DP_TRY(DP_CUDA_CHECK(launch(fill_tables_kernel, tables, *job)));
    if (job->dtype == DP_U8) return blend_pixels<uint8_t, 1>(*job);
    return visit_floating(job->dtype, [job](auto element) {
        using Element = decltype(element);
        return has_vectors(*job) ? blend_pixels<Element, vector_width<Element>>(*job)
                                 : blend_pixels<Element, 1>(*job);
    });
}
