/* An optimiser's step, and clipping. A block takes a chunk; see Note [Tensor lists]. The table of
 * tensors is a parameter of the kernel, so nothing is copied to the device, and a graph holds it.
 */
#include "ops/optimizer/optimizer.h"

#include "cuda/common/block_reduce.cuh"
#include "ops_kernels.h"
#include <libdispatch/internal/aligned_vector.cuh>

namespace {

using namespace dp_gpu;

constexpr int block_size = 256;

/* Before CUDA 12.1, a kernel's parameters are at most 4 KiB. */
constexpr int table_size = CUDART_VERSION >= 12010 ? 384 : 60;

/* Up to `table_size` items of a list. */
struct item_table {
    int count;
    dp_list_item items[table_size];

    __device__ int64_t chunk() const {
        return items[0].first_chunk + blockIdx.x;
    }
    __device__ const dp_list_item &item() const {
        return *dp_item_of_chunk(items, count, chunk());
    }

    /* Calls `visit(part)` on each of this thread's vectors of the block's chunk. */
    template <typename Visitor> __device__ void for_each_part(Visitor visit) const {
        const dp_list_item &own = item();
        switch (own.dtype) {
        case DP_F16: return for_each_part_of<f16>(own, visit);
        case DP_BF16: return for_each_part_of<bf16>(own, visit);
        case DP_F32: return for_each_part_of<float>(own, visit);
        default: return for_each_part_of<double>(own, visit);
        }
    }

  private:
    template <typename Stored> struct part {
        using Element = Stored;
        using vector = aligned_vector<Element>;
        const dp_list_item &item;
        int64_t offset; /* in bytes */
        int count;

        __device__ vector load(int operand) const {
            return vector::load(item.data[operand] + offset, sizeof(Element), count);
        }
        __device__ void store(int operand, const vector &values) const {
            values.store(item.data[operand] + offset, sizeof(Element), count);
        }
    };

    template <typename Element, typename Visitor>
    __device__ void for_each_part_of(const dp_list_item &own, Visitor visit) const {
        constexpr int width = vector_width<Element>;
        const int64_t first = (chunk() - own.first_chunk) * DP_CHUNK_LENGTH;
        const auto length = static_cast<int>(dp_min_i64(own.numel - first, DP_CHUNK_LENGTH));
        for (int i = static_cast<int>(threadIdx.x) * width; i < length; i += block_size * width)
            visit(
                part<Element>{own, (first + i) * int64_t{sizeof(Element)}, min(length - i, width)});
    }
};

/* Calls `launch_on(table, shape)` for each table of the list, with a block for each of its chunks.
 */
template <typename Launch> dp_status for_each_table(const dp_item_list &list, Launch launch_on) {
    /* Too large for the stack of a host's thread. */
    auto *table = static_cast<item_table *>(dp_scratch(1, sizeof(item_table)));
    DP_TRY(dp_status_of(table));
    for (int first = 0; first < list.count; first += table_size) {
        table->count = static_cast<int>(dp_min_i64(list.count - first, table_size));
        memcpy(table->items, list.items + first, table->count * sizeof(dp_list_item));
        const int next = first + table->count;
        const int64_t end = next < list.count ? list.items[next].first_chunk : list.chunks;
        const grid shape = {list.device, end - table->items[0].first_chunk, block_size};
        DP_TRY(launch_on(*table, shape.with_pdl()));
    }
    return DP_OK;
}

__global__ void count_steps(const __grid_constant__ item_table table) {
    pdl_wait();
    if (static_cast<int>(threadIdx.x) < table.count) dp_count_step(table.items[threadIdx.x].steps);
}

/* The factors in the compute type of the block's chunk. */
union step_factors {
    dp_step_factors_f32 f32;
    dp_step_factors_f64 f64;

    template <int moments> __device__ auto update(float p, float m, float v, float gradient) const {
        return dp_update_f32({p, m, v}, gradient, f32, moments);
    }
    template <int moments>
    __device__ auto update(double p, double m, double v, double gradient) const {
        return dp_update_f64({p, m, v}, gradient, f64, moments);
    }
};

template <int moments>
__global__ void __launch_bounds__(block_size)
    update_chunks(const __grid_constant__ item_table table, const double *lr,
                  const dp_optimizer_options options) {
    __shared__ step_factors factors;
    pdl_wait();
    if (threadIdx.x == 0) {
        const dp_list_item &item = table.item();
        if (item.dtype == DP_F64) factors.f64 = dp_factors_for_f64(&options, *lr, *item.steps);
        else factors.f32 = dp_factors_for_f32(&options, *lr, *item.steps);
    }
    __syncthreads();
    table.for_each_part([&](auto part) {
        using Element = typename decltype(part)::Element;
        using Number = compute_t<Element>;
        const auto gradients = part.load(DP_GRADIENT);
        auto parameters = part.load(DP_PARAMETER);
        auto first = moments > 0 ? part.load(DP_FIRST_MOMENT) : gradients;
        auto second = moments > 1 ? part.load(DP_SECOND_MOMENT) : gradients;
#pragma unroll
        for (int j = 0; j < vector_width<Element>; j++) {
            const auto after =
                factors.update<moments>(Number(parameters.elements[j]), Number(first.elements[j]),
                                        Number(second.elements[j]), Number(gradients.elements[j]));
            parameters.elements[j] = Element(after.parameter);
            first.elements[j] = Element(after.first);
            second.elements[j] = Element(after.second);
        }
        part.store(DP_PARAMETER, parameters);
        if (moments > 0) part.store(DP_FIRST_MOMENT, first);
        if (moments > 1) part.store(DP_SECOND_MOMENT, second);
    });
}

/* In double, where no square of a float overflows. */
__global__ void __launch_bounds__(block_size)
    sum_squares(const __grid_constant__ item_table table, double *partial_sums,
                const reduce_config config) {
    double sum = 0;
    pdl_wait();
    table.for_each_part([&](auto part) {
        using Element = typename decltype(part)::Element;
        const auto gradients = part.load(DP_GRADIENT);
#pragma unroll
        for (int j = 0; j < vector_width<Element>; j++) {
            const double gradient = compute_t<Element>(gradients.elements[j]);
            if (j < part.count) sum += gradient * gradient;
        }
    });
    sum = config.block_reduce_to_first(sum, plus());
    if (threadIdx.x == 0) partial_sums[table.chunk()] = sum;
}

/* Runs as one block. */
__global__ void __launch_bounds__(block_size)
    finish_norm(const dp_clip_job job, const reduce_config config) {
    double sum = 0;
    pdl_wait();
#pragma unroll 8
    for (int64_t chunk = threadIdx.x; chunk < job.list.chunks; chunk += block_size)
        sum += job.partial_sums[chunk];
    sum = config.block_reduce_to_first(sum, plus());
    if (threadIdx.x == 0) dp_finish_norm(&job, sum);
}

__global__ void __launch_bounds__(block_size)
    scale_chunks(const __grid_constant__ item_table table, const double *factor) {
    pdl_wait();
    if (*factor == 1) return;
    table.for_each_part([by = *factor](auto part) {
        using Element = typename decltype(part)::Element;
        auto gradients = part.load(DP_GRADIENT);
#pragma unroll
        for (Element &gradient : gradients.elements)
            gradient = Element(gradient * static_cast<compute_t<Element>>(by));
        part.store(DP_GRADIENT, gradients);
    });
}

} // namespace

dp_status optimizer_step_cuda(const dp_step_job *job) {
    const int moments = dp_moment_count(&job->options);
    const auto update = moments == 0   ? update_chunks<0>
                        : moments == 1 ? update_chunks<1>
                                       : update_chunks<2>;
    return for_each_table(job->list, [&](const item_table &table, grid shape) {
        const grid one_block = {shape.device, 1, table_size};
        DP_TRY(DP_CUDA_CHECK(launch(count_steps, one_block.with_pdl(), table)));
        return DP_CUDA_CHECK(launch(update, shape, table, job->lr, job->options));
    });
}

dp_status clip_by_norm_cuda(const dp_clip_job *job) {
    const reduce_config config = reduce_config::for_inner(block_size);
    DP_TRY(for_each_table(job->list, [&](const item_table &table, grid shape) {
        return DP_CUDA_CHECK(launch(sum_squares, shape, table, job->partial_sums, config));
    }));
    const grid one_block = {job->list.device, 1, block_size};
    DP_TRY(DP_CUDA_CHECK(launch(finish_norm, one_block.with_pdl(), *job, config)));
    const double *factor = job->partial_sums + job->list.chunks;
    return for_each_table(job->list, [&](const item_table &table, grid shape) {
        return DP_CUDA_CHECK(launch(scale_chunks, shape, table, factor));
    });
}
