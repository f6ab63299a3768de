/* The arithmetic of each scan, and how it reads and writes its elements; scan.cuh says what an
 * Operator and a Scan are. */
#include "cuda/scan/scan.cuh"

#include "cuda/common/bits.cuh"
#include "cuda/reduce/reducers.cuh"
#include "ops/scan/scan.h"
#include "ops_kernels.h"
#include <libdispatch/internal/aligned_vector.cuh>

namespace {

using namespace dp_gpu;

template <typename Total> struct addition {
    using state = Total;

    __device__ static state start() {
        return 0;
    }

    __device__ static state merge(state earlier, state later) {
        return earlier + later;
    }
};

/* The commonest scan has a kernel for each dtype, which moves whole vectors. */
template <typename Element> struct running_sum {
    using state = acc_t<Element>;
    using op = addition<state>;
    static constexpr int width = vector_width<Element>;

    const char *input;
    char *output;

    __device__ void load(state (&states)[width], int64_t offset, int64_t stride, int count,
                         int64_t) const {
        const auto values = aligned_vector<Element>::load(input + offset * sizeof(Element),
                                                          stride * sizeof(Element), count);
#pragma unroll
        for (int j = 0; j < width; j++) states[j] = static_cast<state>(values.elements[j]);
    }

    __device__ void store(const state (&states)[width], int64_t offset, int64_t stride,
                          int count) const {
        using Rounded = std::conditional_t<std::is_integral_v<Element>, state, compute_t<Element>>;
        aligned_vector<Element> values;
#pragma unroll
        for (int j = 0; j < width; j++)
            values.elements[j] = Element(static_cast<Rounded>(states[j]));
        values.store(output + offset * sizeof(Element), stride * sizeof(Element), count);
    }
};

__device__ const char *input_at(const dp_scan_job &job, int64_t offset) {
    return job.input + offset * dp_element_size(job.dtype);
}

/* The next two Operators have the arithmetic that the CPU has. */

template <dp_scan_kind kind> struct real_operator {
    using state = dp_scan_state_f64;

    __device__ static state start() {
        return dp_scan_start_f64(kind);
    }

    __device__ static state merge(state earlier, state later) {
        return dp_scan_merge_f64(kind, earlier, later);
    }

    __device__ static state load(const dp_scan_job &job, int64_t offset, int64_t index) {
        return {dp_load_real(input_at(job, offset), job.dtype),
                dp_scan_extra_f64(&job, kind, offset, index)};
    }

    __device__ static double result(state so_far) {
        return dp_scan_result_f64(kind, so_far);
    }
};

template <dp_scan_kind kind> struct integer_operator {
    using state = dp_scan_state_i64;

    __device__ static state start() {
        return dp_scan_start_i64(kind);
    }

    __device__ static state merge(state earlier, state later) {
        return dp_scan_merge_i64(kind, earlier, later);
    }

    __device__ static state load(const dp_scan_job &job, int64_t offset, int64_t index) {
        return {dp_load_integer(input_at(job, offset), job.dtype),
                dp_scan_extra_i64(&job, kind, offset, index)};
    }

    __device__ static int64_t result(state so_far) {
        return dp_scan_result_i64(kind, so_far);
    }
};

/* The product of a stretch within a line may overflow or underflow though no running product does,
 * as after a 0. So the value is a fraction, and the extra is its power of 2. */
struct real_multiplication {
    struct state {
        double value;
        int64_t extra;
    };

    __device__ static state normalized(double value, int64_t exponent) {
        int more = 0;
        const double fraction = isfinite(value) ? frexp(value, &more) : value;
        return {fraction, exponent + more};
    }

    __device__ static state start() {
        return {1, 0};
    }

    __device__ static state merge(state earlier, state later) {
        return normalized(earlier.value * later.value, earlier.extra + later.extra);
    }

    __device__ static state load(const dp_scan_job &job, int64_t offset, int64_t) {
        return normalized(dp_load_real(input_at(job, offset), job.dtype), 0);
    }

    __device__ static double result(state so_far) {
        constexpr int64_t beyond_range = 1100;
        const int64_t exponent = dp_max_i64(-beyond_range, dp_min_i64(so_far.extra, beyond_range));
        return ldexp(so_far.value, static_cast<int>(exponent));
    }
};

/* One kernel serves every dtype, an element at a time. Its Operator also has `load` and `result`.
 */
template <typename Op> struct scan_of_any_dtype {
    using op = Op;
    using state = typename Op::state;
    static constexpr int width = 4;

    dp_scan_job job;

    __device__ void load(state (&states)[width], int64_t offset, int64_t stride, int count,
                         int64_t index) const {
#pragma unroll
        for (int j = 0; j < width; j++)
            if (j < count) states[j] = Op::load(job, offset + j * stride, index + j);
    }

    __device__ void store(const state (&states)[width], int64_t offset, int64_t stride,
                          int count) const {
#pragma unroll
        for (int j = 0; j < width; j++) {
            if (j >= count) break;
            reduce_output{job.output, job.dtype}.set(offset + j * stride, Op::result(states[j]));
            if (job.indices)
                job.indices[offset + j * stride] = static_cast<int64_t>(states[j].extra);
        }
    }
};

template <typename Op> dp_status scan_with(const dp_scan_job *job) {
    return scan_lines(job->device, job->lines, scan_of_any_dtype<Op>{*job});
}

template <dp_scan_kind kind, typename RealOp = real_operator<kind>>
dp_status scan_reals_or_integers(const dp_scan_job *job) {
    return dp_is_floating(job->dtype) ? scan_with<RealOp>(job)
                                      : scan_with<integer_operator<kind>>(job);
}

dp_status scan_sums(const dp_scan_job *job) {
    const auto run = [=](auto element) {
        return scan_lines(job->device, job->lines,
                          running_sum<decltype(element)>{job->input, job->output});
    };
    if (dp_is_floating(job->dtype)) return visit_floating(job->dtype, run);
    /* Sums that wrap have the same bits for signed and unsigned integers. */
    return visit_bits(job->dtype, run);
}

} // namespace

dp_status scan_cuda(const dp_scan_job *job) {
    switch (job->kind) {
    case DP_SCAN_PRODUCT: return scan_reals_or_integers<DP_SCAN_PRODUCT, real_multiplication>(job);
    case DP_SCAN_MAX: return scan_reals_or_integers<DP_SCAN_MAX>(job);
    case DP_SCAN_MIN: return scan_reals_or_integers<DP_SCAN_MIN>(job);
    case DP_SCAN_LOGSUMEXP: return scan_with<real_operator<DP_SCAN_LOGSUMEXP>>(job);
    case DP_SCAN_LINEAR: return scan_with<real_operator<DP_SCAN_LINEAR>>(job);
    default: return scan_sums(job);
    }
}
