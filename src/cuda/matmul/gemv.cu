/* A matrix times a vector. Each element of the matrix is used once, so the job is to read it in
 * packs, with several in flight from each thread and with blocks on every multiprocessor. */
#include "cuda/common/row_reduce.cuh"
#include "cuda/matmul/gemm_kernels.cuh"

namespace {

using namespace dp_gpu;

template <typename Element> struct operands {
    factor<Element> matrix, vector;
    int64_t depth;
    product_output<Element> output;
    bool is_row; /* the result */

    /* Whether a kernel's start is a good part of its time. */
    __device__ bool is_short() const {
        return matrix.count * depth <= 1 << 22;
    }

    __device__ Element addend(int64_t line) const {
        return output.addend(is_row ? 0 : line, is_row ? line : 0);
    }

    __device__ void set(int64_t line, float sum, Element its_addend) const {
        output.set(is_row ? 0 : line, is_row ? line : 0, sum, its_addend);
    }
};

constexpr int packs_along = 4; /* that a thread has in flight, of each factor */

/* Where a line's elements are adjacent, a team takes a line. */
template <typename Element>
__global__ void __launch_bounds__(teams::block_size, 2)
    multiply_along(const __grid_constant__ operands<Element> all, const teams team) {
    constexpr int width = pack_width<Element>;
    const int64_t line = team.row(), depth = line < all.matrix.count ? all.depth : 0;
    const bool leads = depth > 0 && team.member() == 0;
    await_earlier_kernel();
    const Element addend = leads ? all.addend(line) : Element{};
    const Element *matrix = all.matrix.at(line, 0), *vector = all.vector.at(0, 0);
    float total = 0;
#pragma unroll 1
    for (int64_t k = team.member() * width; k < depth;) {
        raw_pack<Element> a[packs_along] = {}, b[packs_along] = {};
#pragma unroll
        for (int i = 0; i < packs_along; i++, k += team.size() * width)
            if (k < depth) a[i] = a[i].load(matrix + k), b[i] = b[i].load(vector + k);
        float part = 0;
#pragma unroll
        for (int i = 0; i < packs_along; i++)
#pragma unroll
            for (int lane = 0; lane < width; lane++)
                part += a[i].unpack().lanes[lane] * b[i].unpack().lanes[lane];
        total += part;
    }
    if (all.is_short()) admit_next_kernel();
    total = team.collect(total, plus());
    if (leads) all.set(line, total, addend);
}

/* Where lines lie side by side, a team takes a pack of them. */
template <typename Element>
__global__ void __launch_bounds__(teams::block_size, 2)
    multiply_across(const __grid_constant__ operands<Element> all, const teams team) {
    constexpr int width = pack_width<Element>, packs_across = 32 / width;
    const int64_t line = team.row() * width, depth = line < all.matrix.count ? all.depth : 0;
    const bool leads = depth > 0 && team.member() == 0;
    await_earlier_kernel();
    Element addends[width] = {};
    if (leads)
#pragma unroll
        for (int lane = 0; lane < width; lane++) addends[lane] = all.addend(line + lane);

    const Element *matrix = all.matrix.at(line, team.member());
    const Element *vector = all.vector.at(0, team.member());
    sums<float, width> total = {};
#pragma unroll 1
    for (int64_t k = team.member(); k < depth;) {
        raw_pack<Element> a[packs_across] = {};
        Element b[packs_across] = {};
#pragma unroll
        for (int i = 0; i < packs_across; i++, k += team.size()) {
            if (k < depth) a[i] = a[i].load(matrix), b[i] = *vector;
            matrix += team.size() * all.matrix.depth_stride;
            vector += team.size() * all.vector.depth_stride;
        }
#pragma unroll
        for (int i = 0; i < packs_across; i++)
#pragma unroll
            for (int lane = 0; lane < width; lane++)
                total.of[lane] += a[i].unpack().lanes[lane] * b[i];
    }
    if (all.is_short()) admit_next_kernel();
    total = team.collect(total, plus());
    if (!leads) return;
#pragma unroll
    for (int lane = 0; lane < width; lane++) all.set(line + lane, total.of[lane], addends[lane]);
}

/* Whether a factor is whole and aligned packs: of each line, or `across` its lines. */
template <typename Element>
bool is_packed(const factor<Element> &side, int64_t depth, bool across) {
    const int64_t inner = across ? side.line_stride : side.depth_stride;
    const int64_t outer = across ? side.depth_stride : side.count > 1 ? side.line_stride : 0;
    return inner == 1 && reinterpret_cast<uintptr_t>(side.data) % sizeof(pack<Element>) == 0 &&
           ((across ? side.count : depth) | outer | side.batch_stride) % pack_width<Element> == 0;
}

template <typename Element>
dp_status multiply(const dp_gemm *gemm, const void *bias, bool *is_done) {
    const auto left = factor<Element>::left(gemm), right = factor<Element>::right(gemm);
    const bool is_row = gemm->m == 1;
    const operands<Element> all = {
        is_row ? right : left, is_row ? left : right, gemm->k, {gemm, bias}, is_row};
    const bool is_along =
        is_packed(all.matrix, all.depth, false) && is_packed(all.vector, all.depth, false);
    if (!is_along && !is_packed(all.matrix, all.depth, true)) return DP_OK;

    constexpr int width = pack_width<Element>;
    constexpr int64_t enough_blocks = 96, many_lines = 8192;
    const int64_t team_count = is_along ? all.matrix.count : all.matrix.count / width;
    const int rounds =
        team_count * gemm->batch >= many_lines ? 2 : 1; /* fewer members meet sooner */
    const teams team =
        is_along ? teams::of_neighbours(dp_divide_up(all.depth / width, rounds * packs_along))
                 : teams::across(team_count, all.depth, dp_divide_up(enough_blocks, gemm->batch));
    const grid shape = team.grid_for(gemm->device, team_count, static_cast<int>(gemm->batch));

    /* A line is never split among blocks, so a few long ones would leave the device idle. */
    constexpr int64_t most_serial_packs = 64;
    const int64_t packs_per_thread = (is_along ? all.depth / width : all.depth) / team.size();
    if (shape.blocks * gemm->batch < enough_blocks && packs_per_thread > most_serial_packs)
        return DP_OK;
    *is_done = true;
    dp_note_path("a matrix times a vector");
    return DP_CUDA_CHECK(launch(is_along ? multiply_along<Element> : multiply_across<Element>,
                                shape.starting(kernel_start::early), all, team));
}

} // namespace

dp_status dp_cuda_multiply_vector(const dp_gemm *gemm, const void *bias, bool *is_done) {
    if (gemm->m != 1 && gemm->n != 1) return DP_OK;
    return visit_product(
        gemm, [=](auto element) { return multiply<decltype(element)>(gemm, bias, is_done); });
}
