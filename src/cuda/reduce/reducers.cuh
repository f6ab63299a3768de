/* The arithmetic of each reduction; reduce.cuh says what a Reducer is. */
#ifndef DP_CUDA_REDUCE_REDUCERS_CUH
#define DP_CUDA_REDUCE_REDUCERS_CUH

#include "ops/reduce/reduce.h"
#include <libdispatch/internal/element.cuh>
#include <limits>

namespace dp_gpu {

/* The contiguous output, in any dtype. */
struct results {
    char *data;
    dp_dtype dtype;

    template <typename Number> __device__ void set(int64_t index, Number number) const {
        char *at = data + index * dp_element_size(dtype);
        if constexpr (std::is_integral_v<Number>)
            dp_store_integer(at, dtype, static_cast<int64_t>(number));
        else dp_store_real(at, dtype, number);
    }
};

/* Totals of floating dtypes are doubles, since a float stops growing at 2^24. Those of integers are
 * unsigned, so that they wrap. */
template <typename Element>
using total_of = std::conditional_t<std::is_integral_v<Element>, uint64_t, double>;

/* A total of float64, which has no wider type. Its terms are also summed scaled down, and that sum
 * stands in for the plain one if it overflows on the way. */
struct guarded {
    static constexpr double half_shrink = 0x1p-32, shrink = half_shrink * half_shrink;

    double plain, shrunk;

    __device__ guarded operator+(guarded other) const {
        return {plain + other.plain, shrunk + other.shrunk};
    }

    __device__ double operator/(double divisor) const {
        return isfinite(plain) ? plain / divisor : shrunk / divisor / shrink;
    }
};

template <typename Element>
using sum_of = std::conditional_t<std::is_same_v<Element, double>, guarded, total_of<Element>>;

template <typename Total, typename Element> __device__ Total as_term(Element element) {
    if constexpr (std::is_same_v<Total, guarded>) return {element, element * guarded::shrink};
    else return static_cast<Total>(element);
}

template <typename Total> __device__ Total as_product(double a, double b) {
    if constexpr (std::is_same_v<Total, guarded>)
        return {a * b, (a * guarded::half_shrink) * (b * guarded::half_shrink)};
    else return a * b;
}

/* The sum of `term(i)` for i below `count`, which is from 1 to `most`. */
template <typename Total, int most, typename Terms> __device__ Total sum_as(int count, Terms term) {
    Total part = as_term<Total>(term(0));
#pragma unroll
    for (int i = 1; i < most; i++)
        if (i < count) part = part + as_term<Total>(term(i));
    return part;
}

/* Likewise, but up to eight floats are summed as floats, unless that overflows or they
 * `need_doubles`. One wide addition for each such sum hides behind the read. */
template <typename Total, int most, typename Terms>
__device__ Total sum_of_few(int count, bool need_doubles, Terms term) {
    if constexpr (std::is_same_v<Total, double>) {
        static_assert(most <= 8);
        using Element = decltype(term(0));
        if (!need_doubles) {
            /* An eighth of any bfloat16 is a float, and float16 is too small to overflow. */
            constexpr float share = std::is_same_v<Element, bf16> ? 0.125F : 1;
            const float part = sum_as<float, most>(count, [&](int i) { return term(i) * share; });
            if (!std::is_same_v<Element, float> || isfinite(part)) return double{part} / share;
        }
    }
    return sum_as<Total, most>(count, term);
}

template <typename Total> struct summation {
    using state = Total;

    results output;
    double divisor;

    __device__ state start() const {
        return {};
    }

    template <typename Element>
    __device__ state add(state total, pack<Element> values, int count, int64_t) const {
        return total + sum_of_few<Total, pack_width<Element>>(
                           count, output.dtype == DP_F64, [&](int i) { return values.lanes[i]; });
    }

    __device__ state merge(state a, state b) const {
        return a + b;
    }

    __device__ void finish(state total, int64_t index) const {
        if constexpr (std::is_integral_v<Total>) output.set(index, total);
        else output.set(index, total / divisor);
    }
};

template <typename Total> struct product {
    using state = Total;

    results output;

    __device__ state start() const {
        return 1;
    }

    template <typename Element>
    __device__ state add(state total, pack<Element> values, int count, int64_t) const {
#pragma unroll
        for (int lane = 0; lane < pack_width<Element>; lane++)
            if (lane < count) total *= static_cast<Total>(values.lanes[lane]);
        return total;
    }

    __device__ state merge(state a, state b) const {
        return a * b;
    }

    __device__ void finish(state total, int64_t index) const {
        output.set(index, total);
    }
};

/* Welford's method, a pack at a time. Only differences are multiplied, so a large mean cancels
 * nothing. */
template <typename Total> struct variance {
    struct state {
        double count, mean;
        Total squares; /* of the deviations from the mean */
    };

    results output;
    double divisor;

    __device__ state start() const {
        return {};
    }

    template <typename Element>
    __device__ state add(state so_far, pack<Element> values, int count, int64_t) const {
        const double centre = so_far.count > 0 ? so_far.mean : static_cast<double>(values.lanes[0]);
        double gaps[pack_width<Element>], shift = 0;
#pragma unroll
        for (int lane = 0; lane < pack_width<Element>; lane++) {
            gaps[lane] = lane < count ? static_cast<double>(values.lanes[lane]) - centre : 0;
            shift += gaps[lane];
        }
        so_far.count += count;
        shift /= so_far.count;
        so_far.mean = centre + shift;
#pragma unroll
        for (const double gap : gaps)
            so_far.squares = so_far.squares + as_product<Total>(gap, gap - shift);
        return so_far;
    }

    __device__ state merge(state a, state b) const {
        if (b.count == 0) return a;
        const double count = a.count + b.count, gap = b.mean - a.mean, share = b.count / count;
        return {count, a.mean + gap * share,
                a.squares + b.squares + as_product<Total>(gap * (share * a.count), gap)};
    }

    __device__ void finish(state all, int64_t index) const {
        output.set(index, all.squares / divisor + 0 * all.mean); /* NaN if the mean is infinite */
    }
};

/* One pass: the total is of exp(x - most), and is scaled down whenever `most` rises. A NaN slips
 * past the maximum, but not past the total. */
template <typename Number> struct log_sum {
    struct state {
        Number most, total;
    };

    results output;

    __device__ state start() const {
        return {-INFINITY, 0};
    }

    template <typename Element>
    __device__ state add(state so_far, pack<Element> values, int count, int64_t) const {
        Number most = so_far.most, part = 0;
#pragma unroll
        for (const Element value : values.lanes) most = fmax(most, static_cast<Number>(value));
#pragma unroll
        for (int lane = 0; lane < pack_width<Element>; lane++)
            if (lane < count) part += weight(values.lanes[lane], most);
        return {most, so_far.total * weight(so_far.most, most) + part};
    }

    __device__ state merge(state a, state b) const {
        const Number most = fmax(a.most, b.most);
        return {most, a.total * weight(a.most, most) + b.total * weight(b.most, most)};
    }

    __device__ void finish(state all, int64_t index) const {
        output.set(index, all.most + log(all.total));
    }

    /* exp(value - most), but 1 where both are the same infinity. */
    __device__ static Number weight(Number value, Number most) {
        return exp(value == most ? Number{0} : value - most);
    }
};

/* The narrowest register type that compares elements exactly. */
template <typename Element>
using comparand_of = std::conditional_t<std::is_integral_v<Element> && sizeof(Element) < 8, int32_t,
                                        number_of<Element>>;

/* The first NaN, or else the first maximum. A minimum is the maximum of the mirrored values. */
template <typename Number> struct extremum {
    struct state {
        Number value;
        int64_t index;
    };

    static constexpr Number bottom = std::is_integral_v<Number>
                                         ? std::numeric_limits<Number>::lowest()
                                         : -std::numeric_limits<Number>::infinity();

    results output;
    int64_t *indices;
    bool is_minimum;

    /* Loses to any element, even one that equals it. */
    __device__ state start() const {
        return {bottom, INT64_MAX};
    }

    /* Lanes past the count repeat an earlier one, and so never win. */
    template <typename Element>
    __device__ state add(state best, pack<Element> values, int, int64_t index) const {
        Number most = mirrored(values.lanes[0]);
        int winner = 0;
#pragma unroll
        for (int lane = 1; lane < pack_width<Element>; lane++) {
            const Number value = mirrored(values.lanes[lane]);
            const bool wins = beats(value, most);
            most = wins ? value : most;
            winner = wins ? lane : winner;
        }
        return merge(best, {most, index + winner});
    }

    __device__ state merge(state a, state b) const {
        return beats(b.value, a.value) || (!beats(a.value, b.value) && b.index < a.index) ? b : a;
    }

    __device__ void finish(state best, int64_t index) const {
        if (output.data) output.set(index, mirrored(best.value));
        if (indices) indices[index] = best.index;
    }

    __device__ Number mirrored(Number value) const {
        if constexpr (std::is_integral_v<Number>) return is_minimum ? ~value : value;
        else return is_minimum ? -value : value;
    }

    /* NaN beats every number, and ties with itself. */
    __device__ static bool beats(Number a, Number b) {
        if constexpr (std::is_integral_v<Number>) return a > b;
        else return !(a <= b) && !isnan(b);
    }
};

/* any looks for a true element, and all for a false one. Elements are read as unsigned integers. */
struct search {
    using state = uint32_t; /* whether one has been found */

    uint8_t *output;
    uint64_t significant; /* the bits that make an element true, which a float's sign does not */
    bool sought;

    __device__ state start() const {
        return 0;
    }

    template <typename Bits>
    __device__ state add(state found, pack<Bits> values, int, int64_t) const {
#pragma unroll
        for (const Bits bits : values.lanes)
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
