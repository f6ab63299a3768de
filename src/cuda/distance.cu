/* The distances between all pairs of rows, and their gradients.
 *
 * The distances are tiled as a gemm is: a block stages some features of its rows and columns in
 * shared memory, and each thread keeps the sums of several pairs in registers. Orders that need
 * `pow`, and matrices much smaller than a tile, get a thread for each pair instead. */
#include "ops/distance/distance.h"

#include "cuda/common/block_reduce.cuh"
#include "ops_kernels.h"

namespace {

using namespace dp_gpu;

/* A block is a square of threads, and each thread has a square of pairs that are `side` apart. */
constexpr int side = 16, per_thread = 4, tile = side * per_thread, block_size = side * side;

/* Terms are added in their own type for this many features, and those sums in double. */
constexpr int features_per_sum = 8 * side;

__device__ __noinline__ double scaled_distance(const dp_distance_job &job, int64_t row,
                                               int64_t column) {
    return dp_scaled_distance(&job, row, column);
}

__global__ void __launch_bounds__(block_size)
    distance_per_thread(const __grid_constant__ dp_distance_job job) {
    const int64_t pair = thread_index(), row = pair / job.columns;
    if (row >= job.batch * job.rows) return;
    const int64_t column = row / job.rows * job.columns + pair % job.columns;
    dp_store_real(static_cast<char *>(job.distances) + pair * dp_element_size(job.dtype), job.dtype,
                  scaled_distance(job, row, column));
}

/* `side` features of a tile's rows. The padding spreads one row's features over the banks. */
template <typename Real> using panel = Real[side][tile + 1];

/* Stages features from `first` on, with zeros past the last of them and past `row_count` rows. */
template <typename Real>
__device__ void stage(panel<Real> &into, const Real *rows, int64_t row_count, int64_t features,
                      int64_t first) {
    const int k = threadIdx.x % side;
#pragma unroll
    for (int i = 0; i < per_thread; i++) {
        const int row = threadIdx.x / side + i * side;
        into[k][row] =
            row < row_count && first + k < features ? rows[row * features + first + k] : 0;
    }
}

template <dp_metric metric, typename Real> __device__ Real with_term(Real sum, Real difference) {
    const Real magnitude = fabs(difference);
    if constexpr (metric == DP_EUCLIDEAN) return sum + difference * difference;
    else if constexpr (metric == DP_MANHATTAN) return sum + magnitude;
    else return magnitude > sum || isnan(magnitude) ? magnitude : sum;
}

template <typename Real, dp_metric metric, bool has_eps>
__global__ void __launch_bounds__(block_size)
    distance_tiles(const __grid_constant__ dp_distance_job job) {
    __shared__ panel<Real> left, right;
    const int64_t across = dp_divide_up(job.columns, tile), down = dp_divide_up(job.rows, tile);
    const int64_t matrix = blockIdx.x / across / down, top = blockIdx.x / across % down * tile,
                  start = blockIdx.x % across * tile;
    const int64_t first_row = matrix * job.rows + top, first_column = matrix * job.columns + start;
    const int64_t height = job.rows - top, width = job.columns - start, features = job.features;
    const Real *x1 = static_cast<const Real *>(job.x1) + first_row * features,
               *x2 = static_cast<const Real *>(job.x2) + first_column * features;
    const int x = threadIdx.x % side, y = threadIdx.x / side;
    const auto eps = static_cast<Real>(job.eps);

    double totals[per_thread * per_thread] = {};
    for (int64_t first = 0; first < features;) {
        Real sums[per_thread * per_thread] = {};
        for (const int64_t end = dp_min_i64(first + features_per_sum, features); first < end;
             first += side) {
            __syncthreads(); /* the previous features are still being read */
            stage(left, x1, height, features, first);
            stage(right, x2, width, features, first);
            __syncthreads();
            const int depth = static_cast<int>(dp_min_i64(side, end - first));
#pragma unroll 4
            for (int k = 0; k < depth; k++) {
#pragma unroll
                for (int pair = 0; pair < per_thread * per_thread; pair++) {
                    const Real difference = left[k][y + pair / per_thread * side] -
                                            right[k][x + pair % per_thread * side];
                    sums[pair] =
                        with_term<metric>(sums[pair], has_eps ? difference + eps : difference);
                }
            }
        }
#pragma unroll
        for (int pair = 0; pair < per_thread * per_thread; pair++)
            totals[pair] = dp_merge_distance(metric, totals[pair], sums[pair]);
    }

    Real *out = static_cast<Real *>(job.distances) + first_row * job.columns + start;
#pragma unroll
    for (int pair = 0; pair < per_thread * per_thread; pair++) {
        const int i = y + pair / per_thread * side, j = x + pair % per_thread * side;
        if (i >= height || j >= width) continue;
        double distance = totals[pair];
        if constexpr (metric == DP_EUCLIDEAN)
            distance = dp_are_squares_in_range(distance, job.dtype)
                           ? sqrt(distance)
                           : scaled_distance(job, first_row + i, first_column + j);
        out[i * job.columns + j] = static_cast<Real>(distance);
    }
}

template <typename Real> dp_status launch_tiles(const dp_distance_job *job) {
    auto *kernel = distance_tiles<Real, DP_EUCLIDEAN, false>;
    if (job->metric == DP_MANHATTAN) kernel = distance_tiles<Real, DP_MANHATTAN, true>;
    else if (job->metric == DP_CHEBYSHEV) kernel = distance_tiles<Real, DP_CHEBYSHEV, true>;
    else if (job->eps != 0) kernel = distance_tiles<Real, DP_EUCLIDEAN, true>;
    const int64_t tiles =
        job->batch * dp_divide_up(job->rows, tile) * dp_divide_up(job->columns, tile);
    return DP_CUDA_CHECK(launch(kernel, grid{job->device, tiles, block_size}, *job));
}

/* A group of threads sums over the columns for each element of the gradient. */
template <typename Real>
__global__ void __launch_bounds__(reduce_config::block_size)
    distance_gradients(const __grid_constant__ dp_distance_job job, const reduce_config config) {
    const int64_t element = config.row(), row = element / job.features;
    const bool has_element = row < job.batch * job.rows;
    double total = 0;
    if (has_element) {
        const Real *weights = static_cast<const Real *>(job.weights) + row * job.columns,
                   *distances = static_cast<const Real *>(job.distances) + row * job.columns,
                   *x2 = static_cast<const Real *>(job.x2) +
                         row / job.rows * job.columns * job.features + element % job.features;
        const Real own = static_cast<const Real *>(job.x1)[element],
                   eps = static_cast<Real>(job.eps);
        for (int64_t j = config.thread_in_row(); j < job.columns; j += config.threads_per_row()) {
            if (weights[j] == 0) continue;
            const Real difference = own - x2[j * job.features] + eps;
            total += weights[j] * dp_distance_slope(job.metric, job.p, difference, distances[j]);
        }
    }
    total = config.block_reduce_to_first(total, plus());
    if (has_element && config.thread_in_row() == 0)
        static_cast<Real *>(job.grad_x1)[element] = static_cast<Real>(total);
}

} // namespace

dp_status distances_cuda(const dp_distance_job *job) {
    const int64_t pairs = job->rows * job->columns;
    if (job->metric != DP_MINKOWSKI && pairs >= block_size)
        return job->dtype == DP_F32 ? launch_tiles<float>(job) : launch_tiles<double>(job);
    return DP_CUDA_CHECK(
        launch(distance_per_thread, grid_for(job->device, job->batch * pairs, block_size), *job));
}

dp_status distance_gradients_cuda(const dp_distance_job *job) {
    /* Neighbouring threads take neighbouring features, if the elements alone can fill the device.
     * Otherwise they take neighbouring columns, and many threads share each element. */
    constexpr int64_t enough_elements = 8192;
    const int64_t elements = job->batch * job->rows * job->features;
    const reduce_config config(elements, job->columns, elements >= enough_elements);
    return DP_CUDA_CHECK(
        launch(job->dtype == DP_F32 ? distance_gradients<float> : distance_gradients<double>,
               config.grid_for(job->device, elements), *job, config));
}
