/* The arithmetic of each reduction; reduce.cuh says what a Reducer is. */
#ifndef DP_CUDA_REDUCE_REDUCERS_CUH
#define DP_CUDA_REDUCE_REDUCERS_CUH

#include "ops/reduce/reduce.h"
#include <libdispatch/internal/aligned_vector.cuh>
#include <limits>

namespace dp_gpu {

/* The contiguous output, in any dtype. */
struct reduce_output {
    char *data;
    dp_dtype dtype;

    template <typename Number> __device__ void set(int64_t index, Number number) const {
        char *at = data + index * dp_element_size(dtype);
        if constexpr (std::is_integral_v<Number>)
            dp_store_integer(at, dtype, static_cast<int64_t>(number));
        else dp_store_real(at, dtype, number);
    }
};

/* The accumulator type. Floating dtypes accumulate in double, since a float sum stops growing at
 * 2^24. Integers accumulate unsigned, so that they wrap. */
template <typename Element>
using acc_t = std::conditional_t<std::is_integral_v<Element>, uint64_t, double>;

/* The accumulator of a float64 sum, which has no wider type. The terms are also summed scaled down,
 * and the scaled sum is used if the plain sum overflows on the way. */
struct overflow_safe_sum {
    static constexpr double down_scale = 0x1p-64;

    double plain, scaled;

    __device__ overflow_safe_sum operator+(overflow_safe_sum other) const {
        return {plain + other.plain, scaled + other.scaled};
    }

    __device__ double operator/(double divisor) const {
        return isfinite(plain) ? plain / divisor : scaled / divisor / down_scale;
    }
};

template <typename Element>
using sum_acc_t =
    std::conditional_t<std::is_same_v<Element, double>, overflow_safe_sum, acc_t<Element>>;

template <typename Total, typename Element> __device__ Total as_term(Element element) {
    if constexpr (std::is_same_v<Total, overflow_safe_sum>)
        return {element, element * overflow_safe_sum::down_scale};
    else return static_cast<Total>(element);
}

/* The accumulator of the squares of float64, which are also summed scaled down and scaled up. */
struct range_safe_squares {
    double plain, shrunk, grown;

    __device__ range_safe_squares operator+(range_safe_squares other) const {
        return {plain + other.plain, shrunk + other.shrunk, grown + other.grown};
    }

    __device__ double operator/(double divisor) const {
        return isfinite(plain) ? plain / divisor : shrunk / divisor / DP_DOWN_SCALE / DP_DOWN_SCALE;
    }
};

template <typename Element>
using squares_acc_t =
    std::conditional_t<std::is_same_v<Element, double>, range_safe_squares, double>;

template <typename Total> __device__ Total as_product(double a, double b) {
    if constexpr (std::is_same_v<Total, range_safe_squares>)
        return {a * b, (a * DP_DOWN_SCALE) * (b * DP_DOWN_SCALE),
                (a * DP_UP_SCALE) * (b * DP_UP_SCALE)};
    else return a * b;
}

/* Returns sqrt(squares / divisor). */
template <typename Total> __device__ double root_of(Total squares, double divisor) {
    if constexpr (std::is_same_v<Total, range_safe_squares>) {
        const double scale = dp_scale_for_squares(squares.plain);
        if (scale == 1) return sqrt(squares.plain / divisor);
        return sqrt((scale < 1 ? squares.shrunk : squares.grown) / divisor) / scale;
    } else {
        return sqrt(squares / divisor);
    }
}

/* The sum of `term(i)` for i below `count`, which is from 1 to `max_count`. */
template <typename Total, int max_count, typename Terms>
__device__ Total sum_as(int count, Terms term) {
    Total part = as_term<Total>(term(0));
#pragma unroll
    for (int i = 1; i < max_count; i++)
        if (i < count) part = part + as_term<Total>(term(i));
    return part;
}

/* As sum_as, but up to eight floats are summed in float, unless that overflows or `need_doubles` is
 * set. The one double addition that is left for each vector is hidden by the latency of the
 * load. */
template <typename Total, int max_count, typename Terms>
__device__ Total sum_of_few(int count, bool need_doubles, Terms term) {
    if constexpr (std::is_same_v<Total, double>) {
        static_assert(max_count <= 8);
        using Element = decltype(term(0));
        if (!need_doubles) {
            /* Eight bfloat16 values cannot overflow a float once each is divided by 8, and float16
             * values are too small to overflow. */
            constexpr float scale = std::is_same_v<Element, bf16> ? 0.125F : 1;
            const float part =
                sum_as<float, max_count>(count, [&](int i) { return term(i) * scale; });
            if (!std::is_same_v<Element, float> || isfinite(part)) return double{part} / scale;
        }
    }
    return sum_as<Total, max_count>(count, term);
}

template <typename Total> struct summation {
    using state = Total;

    reduce_output output;
    double divisor;

    __device__ state identity() const {
        return {};
    }

    template <typename Element>
    __device__ state add(state total, aligned_vector<Element> values, int count, int64_t) const {
        return total +
               sum_of_few<Total, vector_width<Element>>(count, output.dtype == DP_F64,
                                                        [&](int i) { return values.elements[i]; });
    }

    __device__ state merge(state a, state b) const {
        return a + b;
    }

    __device__ void finish(state total, int64_t index) const {
        if constexpr (std::is_integral_v<Total>) output.set(index, total);
        else output.set(index, total / divisor);
    }
};

template <typename Total> struct prod_reducer {
    using state = Total;

    reduce_output output;

    __device__ state identity() const {
        return 1;
    }

    template <typename Element>
    __device__ state add(state total, aligned_vector<Element> values, int count, int64_t) const {
#pragma unroll
        for (int j = 0; j < vector_width<Element>; j++)
            if (j < count) total *= static_cast<Total>(values.elements[j]);
        return total;
    }

    __device__ state merge(state a, state b) const {
        return a * b;
    }

    __device__ void finish(state total, int64_t index) const {
        output.set(index, total);
    }
};

/* Welford's algorithm, a vector at a time. Only differences are multiplied, so a large mean causes
 * no cancellation. */
template <typename Total> struct welford_reducer {
    struct state {
        double count, mean;
        Total m2; /* the sum of squared deviations from the mean */
    };

    reduce_output output;
    double divisor;
    bool takes_root;

    __device__ state identity() const {
        return {};
    }

    template <typename Element>
    __device__ state add(state so_far, aligned_vector<Element> values, int count, int64_t) const {
        const double centre =
            so_far.count > 0 ? so_far.mean : static_cast<double>(values.elements[0]);
        double deltas[vector_width<Element>], shift = 0;
#pragma unroll
        for (int j = 0; j < vector_width<Element>; j++) {
            deltas[j] = j < count ? static_cast<double>(values.elements[j]) - centre : 0;
            shift += deltas[j];
        }
        so_far.count += count;
        shift /= so_far.count;
        so_far.mean = centre + shift;
#pragma unroll
        for (const double delta : deltas)
            so_far.m2 = so_far.m2 + as_product<Total>(delta, delta - shift);
        return so_far;
    }

    __device__ state merge(state a, state b) const {
        if (b.count == 0) return a;
        const double count = a.count + b.count, delta = b.mean - a.mean, weight = b.count / count;
        return {count, a.mean + delta * weight,
                a.m2 + b.m2 + as_product<Total>(delta * (weight * a.count), delta)};
    }

    __device__ void finish(state all, int64_t index) const {
        const double spread = takes_root ? root_of(all.m2, divisor) : all.m2 / divisor;
        output.set(index, spread + 0 * all.mean); /* NaN if the mean is infinite */
    }
};

template <typename Total> struct norm_reducer {
    using state = Total; /* the sum of squares */

    reduce_output output;

    __device__ state identity() const {
        return {};
    }

    template <typename Element>
    __device__ state add(state total, aligned_vector<Element> values, int count, int64_t) const {
#pragma unroll
        for (int j = 0; j < vector_width<Element>; j++) {
            const auto value = static_cast<double>(values.elements[j]);
            if (j < count) total = total + as_product<Total>(value, value);
        }
        return total;
    }

    __device__ state merge(state a, state b) const {
        return a + b;
    }

    __device__ void finish(state total, int64_t index) const {
        output.set(index, root_of(total, 1));
    }
};

/* The narrowest register type that compares elements exactly. */
template <typename Element>
using compare_t = std::conditional_t<std::is_integral_v<Element> && sizeof(Element) < 8, int32_t,
                                     compute_t<Element>>;

/* Finds the first NaN, or else the first maximum, and its index. A minimum is found as the maximum
 * of the values with their order reversed. */
template <typename Number> struct min_max_reducer {
    struct state {
        Number value;
        int64_t index;
    };

    static constexpr Number lowest = std::is_integral_v<Number>
                                         ? std::numeric_limits<Number>::lowest()
                                         : -std::numeric_limits<Number>::infinity();

    reduce_output output;
    int64_t *indices;
    bool is_minimum;

    /* The identity loses to any element, even to an element of equal value. */
    __device__ state identity() const {
        return {lowest, INT64_MAX};
    }

    /* Elements past the count repeat an earlier element, and so never win. */
    template <typename Element>
    __device__ state add(state best, aligned_vector<Element> values, int, int64_t index) const {
        Number maximum = ordered(values.elements[0]);
        int winner = 0;
#pragma unroll
        for (int j = 1; j < vector_width<Element>; j++) {
            const Number value = ordered(values.elements[j]);
            const bool wins = beats(value, maximum);
            maximum = wins ? value : maximum;
            winner = wins ? j : winner;
        }
        return merge(best, {maximum, index + winner});
    }

    __device__ state merge(state a, state b) const {
        return beats(b.value, a.value) || (!beats(a.value, b.value) && b.index < a.index) ? b : a;
    }

    __device__ void finish(state best, int64_t index) const {
        if (output.data) output.set(index, ordered(best.value));
        if (indices) indices[index] = best.index;
    }

    __device__ Number ordered(Number value) const {
        if constexpr (std::is_integral_v<Number>) return is_minimum ? ~value : value;
        else return is_minimum ? -value : value;
    }

    /* NaN beats every number, and ties with itself. */
    __device__ static bool beats(Number a, Number b) {
        if constexpr (std::is_integral_v<Number>) return a > b;
        else return !(a <= b) && !isnan(b);
    }
};

/* `any` looks for a true element, and `all` for a false element. Elements are read as unsigned
 * integers. */
struct any_all_reducer {
    using state = uint32_t; /* whether such an element has been found */

    uint8_t *output;
    uint64_t significant; /* the bits that make an element true: all but a float's sign */
    bool sought;

    __device__ state identity() const {
        return 0;
    }

    template <typename Bits>
    __device__ state add(state found, aligned_vector<Bits> values, int, int64_t) const {
#pragma unroll
        for (const Bits bits : values.elements)
            found |= ((bits & static_cast<Bits>(significant)) != 0) == sought;
        return found;
    }

    __device__ state merge(state a, state b) const {
        return a | b;
    }

    __device__ void finish(state found, int64_t index) const {
        output[index] = (found != 0) == sought;
    }
};

} // namespace dp_gpu

#endif
