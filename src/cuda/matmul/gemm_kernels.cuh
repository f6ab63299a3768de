/* What the kernels of product.h share. A layer of the grid takes each product of a batch. */
#ifndef DP_CUDA_MATMUL_GEMM_KERNELS_CUH
#define DP_CUDA_MATMUL_GEMM_KERNELS_CUH

#include "cuda/matmul/gemm_kernels.h"
#include <libdispatch/internal/element.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace dp_gpu {

/* One side of a product, as `count` lines that run along the dimension that is summed: the rows of
 * a, or the columns of b. Strides are in elements. */
template <typename Element> struct factor {
    const Element *data;
    int64_t count, line_stride, depth_stride, batch_stride;

    static factor left(const dp_gemm *gemm) {
        return of(gemm->a, gemm->m, !gemm->a.transposed);
    }

    static factor right(const dp_gemm *gemm) {
        return of(gemm->b, gemm->n, gemm->b.transposed);
    }

    __device__ const Element *at(int64_t line, int64_t depth) const {
        return data + blockIdx.y * batch_stride + line * line_stride + depth * depth_stride;
    }

  private:
    static factor of(dp_matrix matrix, int64_t count, bool lines_are_adjacent) {
        return {reinterpret_cast<const Element *>(matrix.data), count,
                lines_are_adjacent ? matrix.leading : 1, lines_are_adjacent ? 1 : matrix.leading,
                matrix.batch_stride};
    }
};

/* The result, and what is added to it. */
template <typename Element> class product_output {
  public:
    product_output(const dp_gemm *gemm, const void *bias)
        : data(gemm->c.data), columns(gemm->n), batch_stride(gemm->m * gemm->n),
          alpha(static_cast<float>(dp_as_double(gemm->alpha))),
          beta(static_cast<float>(dp_as_double(gemm->beta))), has_bias(bias),
          is_float(gemm->c_dtype == DP_F32) {
        addends = static_cast<const Element *>(bias || beta == 0 ? bias : data);
    }

    /* What `set` is to add. It is read apart, so that the load overlaps those of the factors. */
    __device__ Element addend(int64_t row, int64_t column) const {
        return addends ? addends[has_bias ? column : index(row, column)] : Element{};
    }

    __device__ void set(int64_t row, int64_t column, float sum, Element its_addend) const {
        const float value = alpha * sum + beta * its_addend;
        if (is_float) static_cast<float *>(data)[index(row, column)] = value;
        else static_cast<Element *>(data)[index(row, column)] = Element(value);
    }

  private:
    __device__ int64_t index(int64_t row, int64_t column) const {
        return blockIdx.y * batch_stride + row * columns + column;
    }

    void *data;
    const Element *addends; /* a bias, the result itself, or NULL */
    int64_t columns, batch_stride;
    float alpha, beta;
    bool has_bias, is_float;
};

/* Returns `visitor(Element())`, or declines: float64, a batch that is taller than a grid, and an
 * addend that is wider than the factors. */
template <typename Visitor> dp_status visit_product(const dp_gemm *gemm, Visitor visitor) {
    if (gemm->batch > UINT16_MAX || (gemm->c_dtype != gemm->dtype && dp_as_double(gemm->beta) != 0))
        return DP_OK;
    switch (gemm->dtype) {
    case DP_F16: return visitor(f16());
    case DP_BF16: return visitor(bf16());
    case DP_F32: return visitor(float());
    default: return DP_OK;
    }
}

} // namespace dp_gpu

#endif
