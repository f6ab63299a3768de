/* The operands and the epilogue of the kernels in gemm_kernels.h. blockIdx.y is the index in the
 * batch. */
#ifndef DP_CUDA_MATMUL_GEMM_KERNELS_CUH
#define DP_CUDA_MATMUL_GEMM_KERNELS_CUH

#include "cuda/matmul/gemm_kernels.h"
#include <libdispatch/internal/aligned_vector.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace dp_gpu {

/* The matrix a, or the transpose of b, so that in both the rows run along k, the depth. Strides are
 * in elements. */
template <typename Element> struct gemm_operand {
    const Element *data;
    int64_t rows, row_stride, depth_stride, batch_stride;

    static gemm_operand left(const dp_blas_gemm *gemm) {
        return of(gemm->a, gemm->m, !gemm->a.transposed);
    }

    static gemm_operand right(const dp_blas_gemm *gemm) {
        return of(gemm->b, gemm->n, gemm->b.transposed);
    }

    __device__ const Element *at(int64_t row, int64_t depth) const {
        return data + blockIdx.y * batch_stride + row * row_stride + depth * depth_stride;
    }

  private:
    static gemm_operand of(dp_blas_matrix matrix, int64_t rows, bool is_row_major) {
        return {reinterpret_cast<const Element *>(matrix.data), rows,
                is_row_major ? matrix.leading : 1, is_row_major ? 1 : matrix.leading,
                matrix.batch_stride};
    }
};

/* The epilogue, which writes c = alpha * sum + beta * addend. */
template <typename Element> class gemm_epilogue {
  public:
    explicit gemm_epilogue(const dp_blas_gemm *gemm)
        : data(gemm->c.data), columns(gemm->n), batch_stride(gemm->m * gemm->n),
          alpha(static_cast<float>(dp_as_double(gemm->alpha))),
          beta(static_cast<float>(dp_as_double(gemm->beta))), has_bias(gemm->bias),
          is_float(gemm->c_dtype == DP_F32) {
        addends = static_cast<const Element *>(has_bias || beta == 0 ? gemm->bias : data);
    }

    /* Loads the addend for `store`. It is a separate step, so that this load overlaps the loads of
     * the operands. */
    __device__ Element addend(int64_t row, int64_t column) const {
        return addends ? addends[has_bias ? column : index(row, column)] : Element{};
    }

    __device__ void store(int64_t row, int64_t column, float sum, Element loaded_addend) const {
        const float value = alpha * sum + beta * loaded_addend;
        if (is_float) static_cast<float *>(data)[index(row, column)] = value;
        else static_cast<Element *>(data)[index(row, column)] = Element(value);
    }

  private:
    __device__ int64_t index(int64_t row, int64_t column) const {
        return blockIdx.y * batch_stride + row * columns + column;
    }

    void *data;
    const Element *addends; /* the bias, c itself, or NULL */
    int64_t columns, batch_stride;
    float alpha, beta;
    bool has_bias, is_float;
};

/* The kernels do not take float64, a batch that exceeds the grid's y axis, or an addend that is
 * wider than the operands. */
inline bool has_gemm_kernels(const dp_blas_gemm *gemm) {
    return gemm->dtype != DP_F64 && gemm->batch <= UINT16_MAX &&
           (gemm->c_dtype == gemm->dtype || dp_as_double(gemm->beta) == 0);
}

/* Returns `visitor(Element())` for the type of a gemm that `has_gemm_kernels`. */
template <typename Visitor> auto visit_gemm_dtype(const dp_blas_gemm *gemm, Visitor visitor) {
    switch (gemm->dtype) {
    case DP_F16: return visitor(f16());
    case DP_BF16: return visitor(bf16());
    default: return visitor(float());
    }
}

} // namespace dp_gpu

#endif
