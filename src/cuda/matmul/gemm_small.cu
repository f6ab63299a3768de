/* Small matrix products, of any strides. Their time is latency, so the work is cut finely: a block
 * takes only 16x16 of the result, and its threads split the depth sixteen ways. Each slab of the
 * factors is loaded while the one before it is multiplied. */
#include "cuda/matmul/gemm_kernels.cuh"

namespace {

using namespace dp_gpu;

constexpr int side = 16, block_size = side * side, slab_depth = 128;
constexpr int patch = 4; /* a thread multiplies so many lines of each factor */
constexpr int patches = side / patch, groups = block_size / (patches * patches);

/* The padding spreads lines over the banks. */
struct alignas(16) slab {
    float lines[side][slab_depth + 4];
};

/* One thread's share of the loads of a slab: every sixteenth element of one line. Neighbours read
 * along the smaller stride. */
template <typename Element> class loader {
    static constexpr int count = slab_depth / side;

  public:
    /* Lines past the last repeat it, and what comes of them is not stored. */
    __device__ loader(const factor<Element> &from, int64_t first_line, slab &to)
        : step(side * from.depth_stride) {
        const bool is_along = from.depth_stride == 1;
        const unsigned line = is_along ? threadIdx.x / side : threadIdx.x % side;
        depth = static_cast<int>(is_along ? threadIdx.x % side : threadIdx.x / side);
        next = from.at(dp_min_i64(first_line + line, from.count - 1), depth);
        target = &to.lines[line][depth];
    }

    __device__ void load(int depth_left) {
#pragma unroll
        for (int i = 0; i < count; i++, next += step)
            values[i] = i * side < depth_left - depth ? *next : Element{};
    }

    __device__ void store() const {
#pragma unroll
        for (int i = 0; i < count; i++) target[i * side] = values[i];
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
    multiply_tiles(const factor<Element> left, const factor<Element> right, const int depth,
                   const unsigned tiles_across, const product_output<Element> output) {
    __shared__ union {
        slab slabs[2];
        float parts[groups][block_size + patches];
    } shared;
    const int thread = static_cast<int>(threadIdx.x);
    const int64_t top = blockIdx.x / tiles_across * side,
                  first_column = blockIdx.x % tiles_across * side;
    loader<Element> a(left, top, shared.slabs[0]), b(right, first_column, shared.slabs[1]);
    await_earlier_kernel();
    a.load(depth), b.load(depth);
    const int64_t row = top + thread / side, column = first_column + thread % side;
    const bool has_output = row < left.count && column < right.count;
    const Element addend = has_output ? output.addend(row, column) : Element{};

    const int group = thread / (patches * patches), down = thread / patches % patches,
              across = thread % patches;
    float sums[patch][patch] = {};
    for (int depth_left = depth; depth_left > 0; depth_left -= slab_depth) {
        a.store(), b.store();
        __syncthreads();
        if (depth_left > slab_depth)
            a.load(depth_left - slab_depth), b.load(depth_left - slab_depth);
        constexpr int width = pack_width<float>;
#pragma unroll 1
        for (int first = 0; first < min(slab_depth, depth_left); first += groups * width) {
            const int k = first + group * width;
            pack<float> x[patch], y[patch];
#pragma unroll
            for (int i = 0; i < patch; i++) {
                x[i] = *reinterpret_cast<const pack<float> *>(
                    &shared.slabs[0].lines[down + i * patches][k]);
                y[i] = *reinterpret_cast<const pack<float> *>(
                    &shared.slabs[1].lines[across + i * patches][k]);
            }
#pragma unroll
            for (int at = 0; at < patch * patch; at++)
#pragma unroll
                for (int lane = 0; lane < width; lane++)
                    sums[at / patch][at % patch] +=
                        x[at / patch].lanes[lane] * y[at % patch].lanes[lane];
        }
        __syncthreads();
    }

    admit_next_kernel();

    /* The groups' sums meet, and each thread adds up one element of the result. */
#pragma unroll
    for (int at = 0; at < patch * patch; at++) {
        const int i = at / patch, j = at % patch;
        shared.parts[group][(down + i * patches) * side + across + j * patches] = sums[i][j];
    }
    __syncthreads();
    float total = 0;
#pragma unroll
    for (int each = 0; each < groups; each++) total += shared.parts[each][thread];
    if (has_output) output.set(row, column, total, addend);
}

} // namespace

dp_status dp_cuda_multiply_small(const dp_gemm *gemm, const void *bias, bool *is_done) {
    /* Past these, cuBLAS's larger tiles save more than its call costs; tensor cores, sooner. */
    const int64_t most_depth = gemm->dtype == DP_F32 ? 1024 : 512, most_slabs = most_depth;
    const int64_t across = dp_divide_up(gemm->n, side),
                  tiles = dp_divide_up(gemm->m, side) * across;
    if (gemm->k > most_depth ||
        gemm->batch * tiles > most_slabs / dp_divide_up(gemm->k, slab_depth))
        return DP_OK;
    return visit_product(gemm, [=](auto element) {
        using Element = decltype(element);
        *is_done = true;
        dp_note_path("a small product");
        const grid shape = {gemm->device, tiles, block_size, static_cast<int>(gemm->batch),
                            kernel_start::early};
        return DP_CUDA_CHECK(launch(multiply_tiles<Element>, shape, factor<Element>::left(gemm),
                                    factor<Element>::right(gemm), static_cast<int>(gemm->k),
                                    static_cast<unsigned>(across),
                                    product_output<Element>(gemm, bias)));
    });
}
