/* A matrix product through shared memory.
 *
 * A block computes one square tile of the result. Its threads load a tile of each factor together,
 * and each then uses a whole row and column of them, so global memory is read `tile` times less
 * often. Sizes need not divide evenly: what lies outside a matrix is read as 0, and not written. */
#include "my_ops_kernels.h"

#include <libdispatch/kernel/launch.cuh>

namespace {

constexpr int tile = 16;

struct matrix {
    float *data;
    int64_t rows, columns, row_stride, column_stride;

    explicit matrix(const dp_tensor *tensor)
        : data(static_cast<float *>(dp_data(tensor))), rows(dp_size(tensor, 0)),
          columns(dp_size(tensor, 1)), row_stride(dp_stride(tensor, 0)),
          column_stride(dp_stride(tensor, 1)) {}

    __device__ bool has(int64_t row, int64_t column) const {
        return row < rows && column < columns;
    }
    __device__ float &at(int64_t row, int64_t column) const {
        return data[row * row_stride + column * column_stride];
    }
};

__global__ void __launch_bounds__(tile *tile) multiply(matrix out, matrix a, matrix b) {
    __shared__ float a_tile[tile][tile], b_tile[tile][tile];
    const int y = threadIdx.x / tile, x = threadIdx.x % tile;
    const int64_t tiles_across = dp_divide_up(out.columns, tile);
    const int64_t row = blockIdx.x / tiles_across * tile + y,
                  column = blockIdx.x % tiles_across * tile + x;

    /* A thread outside the result still loads, and must reach each barrier. */
    float sum = 0;
    for (int64_t start = 0; start < a.columns; start += tile) {
        a_tile[y][x] = a.has(row, start + x) ? a.at(row, start + x) : 0;
        b_tile[y][x] = b.has(start + y, column) ? b.at(start + y, column) : 0;
        __syncthreads();
        for (int k = 0; k < tile; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    if (out.has(row, column)) out.at(row, column) = sum;
}

} // namespace

dp_status tiled_mm_cuda(dp_tensor *out, const dp_tensor *self, const dp_tensor *mat2) {
    const int64_t tiles = dp_divide_up(dp_size(out, 0), tile) * dp_divide_up(dp_size(out, 1), tile);
    if (tiles == 0) return DP_OK;
    const dp_gpu::grid grid = {dp_device_of(out), tiles, tile * tile};
    return DP_CUDA_CHECK(dp_gpu::launch(multiply, grid, matrix(out), matrix(self), matrix(mat2)));
}
