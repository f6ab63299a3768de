/* sum, mean and argmax. */
#include "cuda/reduce.cuh"

#include "ops_kernels.h"

namespace {

/* A pack is summed in its compute type, and the running total in `Total`. For floating dtypes that
 * is double: a float stops growing at 2^24, and one wide addition for each pack hides behind the
 * read. For integers it is unsigned, so that it wraps. */
template <typename Total> struct summation {
    using state = Total;

    char *output;
    dp_dtype dtype;
    double divisor;

    __device__ state start() const {
        return 0;
    }

    template <typename Element>
    __device__ state add(state total, dp_gpu::pack<Element> values, int count, int64_t) const {
        using Part =
            std::conditional_t<std::is_integral_v<Total>, Total, dp_gpu::number_of<Element>>;
        Part part = 0;
#pragma unroll
        for (int lane = 0; lane < dp_gpu::pack_width<Element>; lane++)
            if (lane < count) part += static_cast<Part>(values.lanes[lane]);
        return total + part;
    }

    __device__ state merge(state a, state b) const {
        return a + b;
    }

    __device__ void finish(state total, int64_t index) const {
        char *at = output + index * dp_element_size(dtype);
        if constexpr (std::is_integral_v<Total>)
            dp_store_integer(at, dtype, static_cast<int64_t>(total));
        else dp_store_real(at, dtype, total / divisor);
    }
};

template <typename Number> struct first_maximum {
    struct state {
        Number value;
        int64_t index;
    };

    int64_t *output;

    /* Loses to any element, even one that equals it. */
    __device__ state start() const {
        if constexpr (std::is_integral_v<Number>) return {INT64_MIN, INT64_MAX};
        else return {-INFINITY, INT64_MAX};
    }

    template <typename Element>
    __device__ state add(state best, dp_gpu::pack<Element> values, int count, int64_t index) const {
#pragma unroll
        for (int lane = 0; lane < dp_gpu::pack_width<Element>; lane++)
            if (lane < count) best = merge(best, {values.lanes[lane], index + lane});
        return best;
    }

    __device__ state merge(state a, state b) const {
        return beats(b.value, a.value) || (!beats(a.value, b.value) && b.index < a.index) ? b : a;
    }

    __device__ void finish(state best, int64_t index) const {
        output[index] = best.index;
    }

    /* NaN beats every number, and ties with itself. */
    __device__ static bool beats(Number a, Number b) {
        if constexpr (std::is_integral_v<Number>) return a > b;
        else return !(a <= b) && !isnan(b);
    }
};

dp_status sum_or_mean(const dp_reduction *reduction) {
    const int64_t divisor = reduction->reducer == DP_REDUCE_MEAN ? reduction->reduced.count : 1;
    return dp_gpu::visit_dtype(reduction->input_dtype, [=](auto element) {
        using Element = decltype(element);
        using Total = std::conditional_t<std::is_integral_v<Element>, uint64_t, double>;
        const summation<Total> reducer = {reduction->output, reduction->output_dtype,
                                          static_cast<double>(divisor)};
        return dp_gpu::reduce<Element>(reduction, reducer);
    });
}

dp_status argmax(const dp_reduction *reduction) {
    auto *output = reinterpret_cast<int64_t *>(reduction->output);
    return dp_gpu::visit_dtype(reduction->input_dtype, [=](auto element) {
        using Element = decltype(element);
        return dp_gpu::reduce<Element>(reduction,
                                       first_maximum<dp_gpu::number_of<Element>>{output});
    });
}

} // namespace

dp_status sum_cuda(dp_tensor *out, const dp_tensor *self, dp_ints dim, bool, dp_dtype) {
    return dp_run_reduction(out, self, dim, DP_REDUCE_SUM, sum_or_mean);
}

dp_status mean_cuda(dp_tensor *out, const dp_tensor *self, dp_ints dim, bool, dp_dtype) {
    return dp_run_reduction(out, self, dim, DP_REDUCE_MEAN, sum_or_mean);
}

dp_status argmax_cuda(dp_tensor *out, const dp_tensor *self, dp_scalar dim, bool) {
    return dp_run_reduction(out, self, dim, DP_REDUCE_ARGMAX, argmax);
}
