/* The CUDA kernel of a `pointwise` entry, around the expression that the generator writes:
 *
 *     struct add_expression {
 *         static constexpr int tensor_count = 2, scalar_count = 1;
 *         static constexpr bool takes_integers = true;
 *         // and `conditions`, with a bit for each tensor that must be bool, if there are any
 *         static __device__ float apply(float self, float other, float alpha) { ... }
 *         // and for double, and for int64_t if it takes integers
 *     };
 *     dp_status add_cuda(const dp_pointwise_call *call) {
 *         return dp_gpu::launch_pointwise<add_expression>(call);
 *     }
 *
 * An operator compiles to at most eight kernels: a packed one for each floating dtype, a converting
 * one for each compute type, and a short one for small tensors of float32. */
#ifndef LIBDISPATCH_KERNEL_POINTWISE_CUH
#define LIBDISPATCH_KERNEL_POINTWISE_CUH

#include <libdispatch/kernel/map.cuh>
#include <libdispatch/kernel/pointwise.h>
#include <utility>

namespace dp_gpu {
namespace detail {

/* An expression in one compute type, with a call's scalars: a function of the tensors alone. */
template <typename Expression, typename Number> class bound {
  public:
    static constexpr uint32_t conditions = conditions_of<Expression>;

    explicit bound(const dp_pointwise_call *call) {
        for (int i = 0; i < Expression::scalar_count; i++)
            memcpy(&scalars[i], &call->scalars[i], sizeof(Number));
    }

    template <typename Element> __device__ auto operator()(const Element *tensors) const {
        return apply(tensors, std::make_index_sequence<Expression::tensor_count>(),
                     std::make_index_sequence<Expression::scalar_count>());
    }

  private:
    template <typename Element, size_t... tensor, size_t... scalar>
    __device__ auto apply(const Element *tensors, std::index_sequence<tensor...>,
                          std::index_sequence<scalar...>) const {
        return Expression::apply(static_cast<Number>(tensors[tensor])..., scalars[scalar]...);
    }

    Number scalars[Expression::scalar_count + 1] = {};
};

/* The dtype of the inputs that are not conditions, or DP_ANY_DTYPE if they have several. */
DP_SHARED_BY_LAUNCHERS dp_dtype uniform_dtype(const dp_iter *iter, uint32_t conditions) {
    dp_dtype common = DP_ANY_DTYPE;
    for (int i = 1; i < iter->operand_count; i++) {
        if (conditions >> (i - 1) & 1) continue;
        if (common && iter->operands[i].dtype != common) return DP_ANY_DTYPE;
        common = iter->operands[i].dtype;
    }
    return common;
}

} // namespace detail

/* A dp_pointwise_kernel, for an expression that takes integers alone. */
template <typename Expression> dp_status launch_integer_pointwise(const dp_pointwise_call *call) {
    return map_converted<int64_t, Expression::tensor_count>(
        &call->iter, detail::bound<Expression, int64_t>(call));
}

/* A dp_pointwise_kernel. */
template <typename Expression> dp_status launch_pointwise(const dp_pointwise_call *call) {
    using detail::bound;
    constexpr int count = Expression::tensor_count;
    constexpr bool gives_bool =
        std::is_same_v<std::invoke_result_t<bound<Expression, float>, float *>, bool>;
    const dp_iter *iter = &call->iter;
    const dp_dtype input = detail::uniform_dtype(iter, detail::conditions_of<Expression>);

    if (dp_is_floating(input) && dp_compute_dtype(input) == call->compute &&
        iter->operands[0].dtype == (gives_bool ? DP_BOOL : input)) {
        return visit_floating(input, [=](auto element) {
            using Input = decltype(element);
            using Output = std::conditional_t<gives_bool, bool, Input>;
            return map_packed<Output, Input, count>(iter,
                                                    bound<Expression, number_of<Input>>(call));
        });
    }
    if constexpr (Expression::takes_integers) {
        if (call->compute == DP_I64) return launch_integer_pointwise<Expression>(call);
    }
    if (call->compute == DP_F64)
        return map_converted<double, count>(iter, bound<Expression, double>(call));
    return map_converted<float, count>(iter, bound<Expression, float>(call));
}

} // namespace dp_gpu

#endif
