/* A gemm for small matrices of any strides. Such a gemm is bound by latency, so the work is cut
 * finely: a block computes only a 16x16 tile of the result, and its threads split k into sixteen
 * slices. The next tile of each operand is prefetched into registers while the current tile is
 * multiplied from shared memory. */
#include "cuda/matmul/gemm_kernels.cuh"

namespace {

using namespace dp_gpu;

constexpr int tile_mn = 16, block_size = tile_mn * tile_mn, tile_k = 128;
constexpr int thread_tile = 4; /* a thread accumulates 4x4 elements of the result */
constexpr int threads_per_side = tile_mn / thread_tile,
              k_slices = block_size / (threads_per_side * threads_per_side);

/* The padding avoids bank conflicts between rows. */
struct alignas(16) shared_tile {
    float rows[tile_mn][tile_k + 4];
};

/* One thread's part in loading an operand's tile: every sixteenth element of one row. Neighbouring
 * threads read along the smaller stride, so that loads are coalesced. */
template <typename Element> class tile_loader {
    static constexpr int count = tile_k / tile_mn;

  public:
    /* Rows past the end repeat the last row, and their results are not stored. */
    __device__ tile_loader(const gemm_operand<Element> &from, int64_t first_row, shared_tile &to)
        : step(tile_mn * from.depth_stride) {
        const bool is_row_major = from.depth_stride == 1;
        const unsigned row = is_row_major ? threadIdx.x / tile_mn : threadIdx.x % tile_mn;
        depth = static_cast<int>(is_row_major ? threadIdx.x % tile_mn : threadIdx.x / tile_mn);
        next = from.at(dp_min_i64(first_row + row, from.rows - 1), depth);
        target = &to.rows[row][depth];
    }

    __device__ void load(int depth_left) {
#pragma unroll
        for (int i = 0; i < count; i++, next += step)
            values[i] = i * tile_mn < depth_left - depth ? *next : Element{};
    }

    __device__ void store() const {
#pragma unroll
        for (int i = 0; i < count; i++) target[i * tile_mn] = values[i];
    }

  private:
    Element values[count];
    const Element *next;
    int64_t step;
    float *target;
    int depth;
};

template <typename Element>
__global__ void __launch_bounds__(block_size, 3)
    multiply_tiles(const gemm_operand<Element> left, const gemm_operand<Element> right,
                   const int depth, const unsigned tiles_n, const gemm_epilogue<Element> epilogue) {
    __shared__ union {
        shared_tile tiles[2];
        float partials[k_slices][block_size + threads_per_side];
    } shared;
    const int thread = static_cast<int>(threadIdx.x);
    const int64_t first_row = blockIdx.x / tiles_n * tile_mn,
                  first_column = blockIdx.x % tiles_n * tile_mn;
    tile_loader<Element> a(left, first_row, shared.tiles[0]),
        b(right, first_column, shared.tiles[1]);
    pdl_wait();
    a.load(depth), b.load(depth);
    const int64_t row = first_row + thread / tile_mn, column = first_column + thread % tile_mn;
    const bool has_output = row < left.rows && column < right.rows;
    const Element addend = has_output ? epilogue.addend(row, column) : Element{};

    const int k_slice = thread / (threads_per_side * threads_per_side),
              thread_m = thread / threads_per_side % threads_per_side,
              thread_n = thread % threads_per_side;
    float sums[thread_tile][thread_tile] = {};
    for (int depth_left = depth; depth_left > 0; depth_left -= tile_k) {
        a.store(), b.store();
        __syncthreads();
        if (depth_left > tile_k) a.load(depth_left - tile_k), b.load(depth_left - tile_k);
        constexpr int width = vector_width<float>;
#pragma unroll 1
        for (int first = 0; first < min(tile_k, depth_left); first += k_slices * width) {
            const int k = first + k_slice * width;
            aligned_vector<float> x[thread_tile], y[thread_tile];
#pragma unroll
            for (int i = 0; i < thread_tile; i++) {
                x[i] = *reinterpret_cast<const aligned_vector<float> *>(
                    &shared.tiles[0].rows[thread_m + i * threads_per_side][k]);
                y[i] = *reinterpret_cast<const aligned_vector<float> *>(
                    &shared.tiles[1].rows[thread_n + i * threads_per_side][k]);
            }
#pragma unroll
            for (int at = 0; at < thread_tile * thread_tile; at++)
#pragma unroll
                for (int j = 0; j < width; j++)
                    sums[at / thread_tile][at % thread_tile] +=
                        x[at / thread_tile].elements[j] * y[at % thread_tile].elements[j];
        }
        __syncthreads();
    }

    pdl_launch_dependents();

    /* The slices' partial sums go to shared memory, and each thread adds up one element of the
     * result. */
#pragma unroll
    for (int at = 0; at < thread_tile * thread_tile; at++) {
        const int i = at / thread_tile, j = at % thread_tile;
        shared.partials[k_slice][(thread_m + i * threads_per_side) * tile_mn + thread_n +
                                 j * threads_per_side] = sums[i][j];
    }
    __syncthreads();
    float total = 0;
#pragma unroll
    for (int slice = 0; slice < k_slices; slice++) total += shared.partials[slice][thread];
    if (has_output) epilogue.store(row, column, total, addend);
}

int64_t count_tiles(const dp_blas_gemm *gemm) {
    return dp_divide_up(gemm->m, tile_mn) * dp_divide_up(gemm->n, tile_mn);
}

} // namespace

bool dp_cuda_suits_small_gemm(const dp_blas_gemm *gemm) {
    /* Past these limits, cuBLAS's larger tiles save more time than its call costs. With 16-bit
     * dtypes it uses tensor cores, and so wins sooner. */
    const int64_t max_depth = gemm->dtype == DP_F32 ? 1024 : 512, max_tile_loads = max_depth;
    return has_gemm_kernels(gemm) && gemm->k <= max_depth &&
           gemm->batch * count_tiles(gemm) <= max_tile_loads / dp_divide_up(gemm->k, tile_k);
}

dp_status dp_cuda_small_gemm(const dp_blas_gemm *gemm) {
    dp_note_path("small gemm");
    const grid shape = {gemm->device, count_tiles(gemm), block_size, static_cast<int>(gemm->batch)};
    const auto tiles_n = static_cast<unsigned>(dp_divide_up(gemm->n, tile_mn));
    return visit_gemm_dtype(gemm, [=](auto element) {
        using Element = decltype(element);
        return DP_CUDA_CHECK(launch(multiply_tiles<Element>, shape.with_pdl(),
                                    gemm_operand<Element>::left(gemm),
                                    gemm_operand<Element>::right(gemm), static_cast<int>(gemm->k),
                                    tiles_n, gemm_epilogue<Element>(gemm)));
    });
}
