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
 * With `reads_integers`, each floating `apply` also takes an array with every operand as an int64,
 * and a bit for each operand that is an integer; see Note [Integers among floats]. `dividing` is
 * the set of compute dtypes that have a `divides_by_zero`, which takes the arguments of `apply`.
 *
 * An expression compiles to at most eight kernels: a vectorised kernel for each floating dtype, a
 * casting kernel for each compute type, and a kernel for small float32 tensors. An expression that
 * mixes integers with floats compiles to two casting kernels. */
#ifndef LIBDISPATCH_INTERNAL_POINTWISE_CUH
#define LIBDISPATCH_INTERNAL_POINTWISE_CUH

#include <libdispatch/internal/cuda_fault.h>
#include <libdispatch/internal/elementwise.cuh>
#include <libdispatch/internal/pointwise.h>
#include <utility>

namespace dp_gpu {
namespace detail {

using elementwise::conditions_of;
using elementwise::dtype_of;

template <typename Expression, typename = void> inline constexpr bool reads_integers_of = false;
template <typename Expression>
inline constexpr bool
    reads_integers_of<Expression, std::void_t<decltype(Expression::reads_integers)>> =
        Expression::reads_integers;

template <typename Expression, typename = void> inline constexpr dp_dtypes dividing_of = 0;
template <typename Expression>
inline constexpr dp_dtypes dividing_of<Expression, std::void_t<decltype(Expression::dividing)>> =
    Expression::dividing;

/* A launch copies all of its parameters, so an expression carries these structs only if it uses
 * them. */

template <int count> struct exact_scalars {
    int64_t integers[count + 1];
    uint32_t are_integers;
};

struct fault_site {
    dp_cuda_fault_record *record;
    const char *op_name;
};

struct nothing {};

/* The functor of an elementwise kernel: an expression in one compute type, bound to a call's
 * scalars. */
template <typename Expression, typename Number> class bound {
    static constexpr int tensor_count = Expression::tensor_count,
                         scalar_count = Expression::scalar_count;
    static constexpr bool reads_integers =
        reads_integers_of<Expression> && !std::is_integral_v<Number>;
    static constexpr bool divides = (dividing_of<Expression> & DP_DTYPE_BIT(dtype_of<Number>)) != 0;

  public:
    static constexpr uint32_t conditions = conditions_of<Expression>;

    explicit bound(const dp_pointwise_call *call) {
        const dp_uniforms &uniforms = call->uniforms;
        for (int i = 0; i < scalar_count; i++)
            memcpy(&scalars[i], &uniforms.scalars[i], sizeof(Number));
        if constexpr (reads_integers) {
            for (int i = 0; call->op->exact_scalars >> i && i < scalar_count; i++)
                exact.integers[i] = uniforms.integers[i];
            exact.are_integers = uniforms.are_integers;
        }
        if constexpr (divides)
            site = {static_cast<dp_cuda_fault_record *>(uniforms.fault), call->op->name};
    }

    template <typename Element> __device__ auto operator()(const Element *tensors) const {
        return expand_arguments(tensors, std::make_index_sequence<tensor_count>(),
                                std::make_index_sequence<scalar_count>());
    }

  private:
    template <typename Element> __device__ static Number number_in(Element element) {
        if constexpr (std::is_same_v<Element, mixed<Number>>) return element.real;
        else return static_cast<Number>(element);
    }

    template <typename Element> __device__ static int64_t integer_in(Element element) {
        if constexpr (std::is_same_v<Element, mixed<Number>>) return element.integer;
        else return 0;
    }

    template <typename Element, size_t... tensor, size_t... scalar>
    __device__ auto expand_arguments(const Element *tensors, std::index_sequence<tensor...>,
                                     std::index_sequence<scalar...>) const {
        if constexpr (reads_integers) {
            const int64_t integers[] = {integer_in(tensors[tensor])..., exact.integers[scalar]...};
            return apply(number_in(tensors[tensor])..., scalars[scalar]..., &integers[0],
                         exact.are_integers);
        } else {
            return apply(number_in(tensors[tensor])..., scalars[scalar]...);
        }
    }

    template <typename... Arguments> __device__ auto apply(Arguments... arguments) const {
        if constexpr (divides) {
            if (Expression::divides_by_zero(arguments...))
                dp_cuda_record_fault(site.record, {site.op_name, nullptr, 0, 0});
        }
        return Expression::apply(arguments...);
    }

    Number scalars[scalar_count + 1] = {};
    std::conditional_t<reads_integers, exact_scalars<scalar_count>, nothing> exact = {};
    std::conditional_t<divides, fault_site, nothing> site = {};
};

/* The dtype of the inputs that are not conditions, or DP_ANY_DTYPE if they have several. */
DP_HOST_NOINLINE dp_dtype uniform_dtype(const dp_iter *iter, uint32_t conditions) {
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
    return launch_casting_elementwise<int64_t, Expression::tensor_count>(
        &call->iter, detail::bound<Expression, int64_t>(call));
}

/* A dp_pointwise_kernel, for a call that `is_mixed`. */
template <typename Expression> dp_status launch_mixed_pointwise(const dp_pointwise_call *call) {
    using detail::bound;
    constexpr int count = Expression::tensor_count;
    if (call->compute == DP_F64)
        return launch_casting_elementwise<mixed<double>, count>(&call->iter,
                                                                bound<Expression, double>(call));
    return launch_casting_elementwise<mixed<float>, count>(&call->iter,
                                                           bound<Expression, float>(call));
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
            return launch_vectorized_elementwise<Output, Input, count>(
                iter, bound<Expression, compute_t<Input>>(call));
        });
    }
    if constexpr (elementwise::can_widen<float, count, Expression>) {
        if (call->compute == DP_F32 && iter->operands[0].dtype == (gives_bool ? DP_BOOL : DP_F32) &&
            suits_widening(iter))
            return launch_widening_elementwise<std::conditional_t<gives_bool, bool, float>, count>(
                iter, bound<Expression, float>(call));
    }
    if constexpr (Expression::takes_integers) {
        if (call->compute == DP_I64) return launch_integer_pointwise<Expression>(call);
    }
    if (call->compute == DP_F64)
        return launch_casting_elementwise<double, count>(iter, bound<Expression, double>(call));
    return launch_casting_elementwise<float, count>(iter, bound<Expression, float>(call));
}

} // namespace dp_gpu

#endif
