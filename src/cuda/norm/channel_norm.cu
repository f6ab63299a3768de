/* Batch, instance and group norm, with a kernel for each step of Note [Channel norms].
 *
 * A thread keeps to one channel, or in channels-last to the few adjacent channels of a vector, so
 * its sums and coefficients stay in registers. Those channels are a row of a reduce_config, whose
 * items are vectors. The grid's y axis divides each row into parts, so that a few channels still
 * fill the device. */
#include "cuda/common/block_reduce.cuh"
#include "ops/norm/channel_norm.h"
#include "ops_kernels.h"
#include <libdispatch/internal/aligned_vector.cuh>
#include <libdispatch/internal/offset_calculator.cuh>

using namespace dp_gpu;

namespace {

constexpr int loads_in_flight = 4;

using sum_pair = sums<double, 2>;

struct channel_rows {
    reduce_config config;
    int64_t count, items; /* rows, and the vectors of each */
    fast_divider channels, group_size, vectors_per_image;

    /* With enough parts for a few blocks on each multiprocessor, while threads keep that many
     * items. The parts depend on the sizes alone, so every GPU gives the same sums. */
    grid grid_for(dp_device device, int64_t items_per_thread) const {
        constexpr int64_t blocks = 512;
        const int64_t parts =
            dp_min_i64(dp_divide_up(blocks, config.blocks_for(count)),
                       dp_divide_up(items, config.threads_per_row() * items_per_thread));
        return config.grid_for(device, count, static_cast<int>(parts)).with_pdl();
    }
};

/* A thread's share of a row. */
template <typename Element, int width, bool channels_last> struct row_reader {
    static constexpr int channel_count = channels_last ? width : 1;
    using raw = raw_vector<Element, width>;

    const dp_channel_norm_job &job;
    const channel_rows &rows;
    const int64_t channel = rows.config.row() * channel_count; /* the first, among all samples */
    const int64_t sample = rows.channels.divide(channel);
    const int64_t start = dp_channel_offset(&job, sample, channel);

    __device__ bool has_row() const {
        return rows.config.row() < rows.count;
    }

    __device__ int64_t offset_of(int64_t item) const {
        if (channels_last) return start + item * job.channels;
        const int64_t image = rows.vectors_per_image.divide(item);
        return start + item * width + image * (job.channels - 1) * job.pixels;
    }

    /* Calls `use(offset, x, dy)` on each of the thread's vectors. */
    template <bool reads_grad, typename Use>
    __device__ void for_each(const char *input, Use use) const {
        constexpr int batch = reads_grad ? loads_in_flight / 2 : loads_in_flight;
        const int64_t threads = rows.config.threads_per_row(), step = threads * gridDim.y;
        for (int64_t first = threads * blockIdx.y + rows.config.thread_in_row(); first < rows.items;
             first += batch * step) {
            int64_t offsets[batch];
            raw x[batch] = {}, dy[batch] = {};
#pragma unroll
            for (int i = 0; i < batch; i++) {
                offsets[i] = offset_of(first + i * step) * static_cast<int64_t>(sizeof(Element));
                if (first + i * step >= rows.items) continue;
                x[i] = raw::load(input + offsets[i]);
                if constexpr (reads_grad) dy[i] = raw::load(job.grad + offsets[i]);
            }
#pragma unroll
            for (int i = 0; i < batch; i++)
                if (first + i * step < rows.items) use(offsets[i], x[i].unpack(), dy[i].unpack());
        }
    }
};

/* `partials` is channels x parts. */
template <typename Element, int width, bool channels_last, bool is_backward>
__global__ void __launch_bounds__(reduce_config::block_size)
    channel_sums_kernel(sum_pair *partials, const __grid_constant__ dp_channel_norm_job job,
                        const __grid_constant__ channel_rows rows) {
    using Number = compute_t<Element>;
    using reader = row_reader<Element, width, channels_last>;
    const reader row = {job, rows};
    sum_pair totals[reader::channel_count] = {};
    pdl_wait();
    if (row.has_row()) {
        double centres[reader::channel_count];
#pragma unroll
        for (int j = 0; j < reader::channel_count; j++)
            centres[j] = dp_group_centre(&job, row.sample, rows.group_size.divide(row.channel + j));
        row.template for_each<is_backward>(job.input, [&](int64_t, const auto &x, const auto &dy) {
#pragma unroll
            for (int j = 0; j < width; j++) {
                const int own = channels_last ? j : 0;
                const double deviation = Number(x.elements[j]) - centres[own];
                const double term = is_backward ? Number(dy.elements[j]) : deviation;
                totals[own].of[0] += term;
                totals[own].of[1] += term * deviation;
            }
        });
    }
#pragma unroll
    for (int j = 0; j < reader::channel_count; j++) {
        const sum_pair total = rows.config.block_reduce_to_first(totals[j], plus());
        if (row.has_row() && rows.config.thread_in_row() == 0)
            partials[(row.channel + j) * gridDim.y + blockIdx.y] = total;
    }
}

/* Here a row is a group, and its items are its channels' partial sums. */
__global__ void __launch_bounds__(reduce_config::block_size)
    finish_groups_kernel(void *coefficients, const sum_pair *partials, int64_t parts,
                         const __grid_constant__ dp_channel_norm_job job, reduce_config config) {
    const int64_t group = config.row(), first = group * job.group_size;
    const int64_t sample = first / job.channels;
    const bool has_group = sample < job.samples;
    const int thread = config.thread_in_row(), threads = config.threads_per_row();
    pdl_wait();

    sums<double, 4> totals = {}; /* by the channels' shares, and then plain */
    for (int64_t i = thread; has_group && i < job.group_size * parts; i += threads) {
        const sum_pair each = partials[first * parts + i];
        const double share = job.grad ? dp_channel_share(&job, sample, first + i / parts) : 1;
        totals = totals +
                 sums<double, 4>{{share * each.of[0], share * each.of[1], each.of[0], each.of[1]}};
    }
    totals = config.block_reduce(totals, plus());
    if (!has_group || thread >= job.group_size) return;

    const dp_group_moments moments =
        dp_finish_group(&job, sample, group, {totals.of[0], totals.of[1]}, thread == 0);
    for (int64_t channel = first + thread; channel < first + job.group_size; channel += threads) {
        sum_pair own = {{totals.of[2], totals.of[3]}};
        if (job.grad && job.group_size > 1) {
            own = {};
#pragma unroll 8
            for (int64_t part = 0; part < parts; part++)
                own = own + partials[channel * parts + part];
        }
        dp_finish_channel(&job, coefficients, sample, channel, moments, {own.of[0], own.of[1]});
    }
}

template <typename Element, int width, bool channels_last, bool projects>
__global__ void __launch_bounds__(reduce_config::block_size)
    scale_channels_kernel(const void *coefficients, const __grid_constant__ dp_channel_norm_job job,
                          const __grid_constant__ channel_rows rows) {
    using Number = compute_t<Element>;
    using reader = row_reader<Element, width, channels_last>;
    using numbers = aligned_vector<Number, reader::channel_count>;
    const reader row = {job, rows};
    pdl_wait();
    if (!row.has_row()) return;
    numbers table[DP_COEFFICIENT_COUNT] = {};
#pragma unroll
    for (int i = 0; i < (projects ? DP_COEFFICIENT_COUNT : DP_RSTD); i++)
        table[i] = static_cast<const numbers *>(coefficients)[i * rows.count + rows.config.row()];

    const auto scale = [&](int64_t offset, const auto &x, const auto &dy) {
        Number results[width];
#pragma unroll
        for (int j = 0; j < width; j++) {
            const int own = channels_last ? j : 0;
            Number value = Number(x.elements[j]) - table[DP_CENTRE].elements[own];
            if (projects) value *= table[DP_RSTD].elements[own];
            value = value * table[DP_SCALE].elements[own] + table[DP_SHIFT].elements[own];
            if (projects) value += Number(dy.elements[j]) * table[DP_GRAD_SCALE].elements[own];
            results[j] = value;
        }
        if constexpr (width == 1)
            *reinterpret_cast<Element *>(job.out + offset) = Element(*results);
        else *reinterpret_cast<typename reader::raw *>(job.out + offset) = reader::raw::of(results);
    };
    row.template for_each<projects>(dp_scaled_operand(&job), scale);
}

template <typename Element, int width, bool channels_last>
dp_status normalize(const dp_channel_norm_job &job) {
    const int64_t channels = job.samples * job.channels;
    const int64_t count = channels_last ? channels / width : channels;
    const int64_t vectors_per_image = channels_last ? job.pixels : job.pixels / width;
    const int64_t items = job.images * vectors_per_image;
    const channel_rows rows = {reduce_config(count, items, channels_last),
                               count,
                               items,
                               fast_divider::of(job.channels),
                               fast_divider::of(job.group_size),
                               fast_divider::of(vectors_per_image)};
    const grid summing = rows.grid_for(job.device, 2 * loads_in_flight);
    const int64_t parts = dp_needs_channel_sums(&job) ? summing.blocks_y : 0;
    const dp_tensor *scratch =
        dp_new_tensor(DP_INTS(DP_COEFFICIENT_COUNT + 2 * parts, channels), DP_F64, job.device);
    DP_TRY(dp_status_of(scratch));
    double *coefficients = reinterpret_cast<double *>(scratch->impl->data);
    auto *partials = reinterpret_cast<sum_pair *>(coefficients + DP_COEFFICIENT_COUNT * channels);

    if (parts > 0)
        DP_TRY(DP_CUDA_CHECK(launch(job.grad
                                        ? channel_sums_kernel<Element, width, channels_last, true>
                                        : channel_sums_kernel<Element, width, channels_last, false>,
                                    summing, partials, job, rows)));
    const reduce_config finishing = reduce_config::for_inner(job.group_size * parts);
    DP_TRY(DP_CUDA_CHECK(launch(
        finish_groups_kernel, finishing.grid_for(job.device, channels / job.group_size).with_pdl(),
        coefficients, partials, parts, job, finishing)));
    if (!job.out) return DP_OK;
    return DP_CUDA_CHECK(launch(
        dp_projects_gradient(&job) ? scale_channels_kernel<Element, width, channels_last, true>
                                   : scale_channels_kernel<Element, width, channels_last, false>,
        rows.grid_for(job.device, loads_in_flight), coefficients, job, rows));
}

bool is_aligned(const char *data) {
    return reinterpret_cast<uintptr_t>(data) % 16 == 0;
}

} // namespace

dp_status channel_norm_cuda(const dp_channel_norm_job *job) {
    return visit_floating(job->dtype, [job](auto element) {
        using Element = decltype(element);
        /* Single doubles are wide enough, and save compiling more kernels. */
        constexpr int width = sizeof(Element) == 8 ? 1 : vector_width<Element>;
        const bool has_vectors = (job->channels_last ? job->channels : job->pixels) % width == 0 &&
                                 is_aligned(job->input) && is_aligned(job->grad) &&
                                 is_aligned(job->out);
        if (job->channels_last)
            return has_vectors ? normalize<Element, width, true>(*job)
                               : normalize<Element, 1, true>(*job);
        return has_vectors ? normalize<Element, width, false>(*job)
                           : normalize<Element, 1, false>(*job);
    });
}
