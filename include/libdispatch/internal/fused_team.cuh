/* The threads that take one row of a fused call: where they are, and how they reduce it. See
 * fused.cuh. */
#ifndef LIBDISPATCH_INTERNAL_FUSED_TEAM_CUH
#define LIBDISPATCH_INTERNAL_FUSED_TEAM_CUH

#include <libdispatch/internal/cuda_fault.h>
#include <libdispatch/internal/element.cuh>
#include <libdispatch/internal/fused.h>
#include <libdispatch/internal/offset_calculator.cuh>
#include <libdispatch/kernel/launch.cuh>

namespace dp_gpu {

/* A reduction's running value. `index` is its place among its plan's reductions. */
template <typename Number, dp_step_kind kind, int index> struct total {
    Number value = identity();

    __device__ static Number identity() {
        if constexpr (kind <= DP_STEP_MEAN) return 0;
        else if constexpr (std::is_integral_v<Number>)
            return kind == DP_STEP_AMAX ? INT64_MIN : INT64_MAX;
        else return kind == DP_STEP_AMAX ? -INFINITY : INFINITY;
    }

    /* An extremum keeps NaN. */
    __device__ static Number merge(Number a, Number b) {
        if constexpr (kind <= DP_STEP_MEAN) return a + b;
#if __CUDA_ARCH__ >= 800
        if constexpr (std::is_same_v<Number, float> && kind == DP_STEP_AMAX)
            asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
        if constexpr (std::is_same_v<Number, float> && kind == DP_STEP_AMIN)
            asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
        if constexpr (std::is_same_v<Number, float>) return a;
#endif
        return (kind == DP_STEP_AMAX ? a > b : a < b) || a != a ? a : b;
    }

    /* Among each `lanes` neighbours, a power of 2. Every lane gets the same bits. */
    __device__ void merge_lanes(int lanes) {
#pragma unroll
        for (int step = 16; step > 0; step /= 2)
            if (step < lanes) value = merge(value, __shfl_xor_sync(~0U, value, step));
    }
};

namespace fused {

constexpr int width = 4, warp_size = 32, max_block_size = 512, team_shift = 20;

/* The more operands an element has, the fewer elements fit in a thread's registers. */
template <typename Program>
constexpr int vectors_of = sizeof(typename Program::real) > 4 || Program::element_load_count > 8 ? 1
                           : Program::is_tuned && Program::element_load_count <= 3 ? 4
                                                                                   : 2;

/* A dp_fused_operand. */
struct operand {
    char *data;
    int64_t step, shift, chunk_stride;
    int64_t strides[DP_MAX_DIMS - 1];
    dp_dtype dtype;
    bool is_aligned; /* every whole vector can move in one instruction */
    bool accumulates;
    int8_t shared_index; /* of its sums in shared memory, or -1 */
};

/* A team takes one segment of the columns of one chunk of one span of the rows. */
struct division {
    int64_t length, segment_length, span, chunk_rows, team_count;
    fast_divider segments, chunks, sizes[DP_MAX_DIMS - 2];
    int ndim, team_size, teams_per_block;
    uint32_t team_magic; /* 2^team_shift / team_size, rounded up */
    uint32_t wanted, are_floats;
    bool is_empty;
    int only_pass;     /* that this launch runs, or -1 */
    dp_number *totals; /* then each segment's, for each row and reduction */
    dp_random_state random;
    const dp_random_state *random_origin;
    int64_t blocks_per_draw;
    dp_cuda_fault_record *fault;
    const char *name;
};

template <typename Program> struct parameters {
    division work;
    operand loads[Program::load_count ? Program::load_count : 1], results[Program::result_count];
    dp_number uniforms[Program::uniform_count + 1];
};

/* These take any dtype, and are not inlined, since they are large and seldom run. */

template <typename Number> __device__ __noinline__ Number load_any(const char *at, dp_dtype dtype) {
    return dp_is_floating(dtype) ? static_cast<Number>(dp_load_real(at, dtype))
                                 : static_cast<Number>(dp_load_integer(at, dtype));
}

template <typename Number>
__device__ __noinline__ void store_any(char *at, dp_dtype dtype, Number value) {
    if constexpr (std::is_integral_v<Number>) dp_store_integer(at, dtype, value);
    else dp_store_real(at, dtype, value);
}

constexpr int near_dims = 3; /* whose indices a thread keeps */

__device__ __noinline__ inline int64_t far_offset(const division &work, const operand &of,
                                                  int64_t rest) {
    int64_t offset = 0;
    for (int dim = near_dims; dim < work.ndim; dim++) {
        const int64_t outer = dim + 1 < work.ndim ? work.sizes[dim].divide(rest) : 0;
        offset += (outer ? rest - outer * work.sizes[dim].value : rest) * of.strides[dim];
        rest = outer;
    }
    return offset;
}

template <typename Program, bool resident> class team {
  public:
    using real = typename Program::real;
    using program = Program;
    static constexpr bool is_resident = resident;
    static constexpr int vectors = vectors_of<Program>;

    const parameters<Program> &all;
    const division &work;
    int lane;      /* among the team's threads */
    int64_t first; /* column of the chunk */
    int count;     /* of the chunk's columns; 0 if the team has no row */

    __device__ explicit team(const parameters<Program> &given) : all(given), work(given.work) {
        const int own = static_cast<int>(threadIdx.x * work.team_magic >> team_shift);
        lane = static_cast<int>(threadIdx.x) - own * work.team_size;
        int64_t index = int64_t{blockIdx.x} * work.teams_per_block + own;
        const bool exists = index < work.team_count;
        segment = split(index, work.segments);
        if constexpr (Program::is_gradient) {
            chunk_index = split(index, work.chunks);
            row = index * work.span + chunk_index;
            end_row = exists ? (index + 1) * work.span : 0;
        } else {
            row = index;
            end_row = exists ? row + 1 : 0;
        }
        locate();
    }

    /* A chunk's rows are interleaved with the other chunks', so all teams read near each other.
     * Every team goes round as often, since a block's threads wait for each other. */
    __device__ bool next_row() {
        if (!Program::is_gradient || ++round == work.chunk_rows) return false;
        row += work.chunks.value;
        locate();
        return true;
    }

    __device__ const dp_number *uniforms() const {
        return all.uniforms;
    }
    __device__ bool wants(uint32_t results) const {
        return work.wanted & results;
    }
    __device__ bool has_row() const {
        return row < end_row;
    }
    __device__ bool is_first_row() const {
        return round == 0;
    }
    __device__ bool is_last_launch() const {
        return resident || work.only_pass < 0 || work.only_pass >= Program::last_pass;
    }

    __device__ int64_t offset_of_row(const operand &of) const {
        int64_t offset = indices[0] * of.strides[0];
        if (work.ndim > 1) {
            offset += indices[1] * of.strides[1] + indices[2] * of.strides[2];
            if (work.ndim > near_dims) offset += far_offset(work, of, far_index);
        }
        return offset;
    }

    /* The row of sums that this team adds to. */
    __device__ real *sums_of(const operand &result) const {
        return reinterpret_cast<real *>(result.data + chunk_index * result.chunk_stride +
                                        offset_of_row(result));
    }

    /* This thread's place in shared memory for one vector of such sums. */
    __device__ real *shared_sums(const operand &result, int vector) const {
        extern __shared__ __align__(32) char dp_shared_sums[];
        const int place = (result.shared_index * vectors + vector) * blockDim.x + threadIdx.x;
        return reinterpret_cast<real *>(dp_shared_sums) + place * width;
    }

    /* Within the chunk. */
    __device__ int column_of(int vector) const {
        return (vector * work.team_size + lane) * width;
    }

    __device__ void begin(int pass) {
        first = segment * work.segment_length;
        end = dp_min_i64(first + work.segment_length, work.length);
        is_done = !resident && (!has_row() || (work.only_pass >= 0 && work.only_pass != pass));
        measure();
    }
    __device__ bool has_chunk() const {
        return !is_done;
    }
    __device__ void advance() {
        if constexpr (!resident) {
            first += work.team_size * width * vectors;
            measure();
        }
        is_done = resident || first >= end;
    }

    template <typename Number> __device__ void load_of_row(int load, Number &value) const {
        const operand &from = all.loads[load];
        if (from.data && has_row())
            value = load_any<Number>(from.data + offset_of_row(from), from.dtype);
    }

    __device__ void index_of_row(int load, int32_t &value) const {
        value = static_cast<int32_t>(offset_of_row(all.loads[load]));
    }

    /* A result that may be a float or an integer has a store for each. */
    template <typename Number> __device__ bool takes(int result) const {
        const uint32_t kinds = std::is_integral_v<Number> ? ~work.are_floats : work.are_floats;
        return (work.wanted & kinds) >> result & 1;
    }

    template <typename Number> __device__ void store_of_row(int result, Number value) const {
        const operand &to = all.results[result];
        if (lane == 0 && segment == 0 && has_row() && is_last_launch() && takes<Number>(result))
            store_any(to.data + offset_of_row(to), to.dtype, value);
    }

    __device__ void fault() const {
        if (has_row()) dp_cuda_record_fault(work.fault, {work.name, nullptr, 0, 0});
    }

    /* Gives each thread the totals of the whole row. */
    template <typename... Totals> __device__ void reduce(int pass, Totals &...totals) const {
        const bool is_split = !resident && work.only_pass >= 0;
        if (is_split && pass < work.only_pass) (gather_segments(totals), ...);
        (totals.merge_lanes(work.team_size), ...);
        if (work.team_size > warp_size) {
            (publish(totals), ...);
            __syncthreads();
            (gather_warps(totals), ...);
        }
        if (is_split && pass == work.only_pass) (keep_segment(totals), ...);
        (finish(totals), ...);
    }

    /* Moves the sums that are in shared memory to their place. */
    __device__ void flush_sums() {
        if constexpr (resident && Program::is_gradient) {
            row -= (work.chunk_rows - 1) * work.chunks.value;
            locate();
            begin(0);
#pragma unroll 1
            for (const operand &result : all.results) {
                if (result.shared_index < 0) continue;
                real *to = sums_of(result) + first;
#pragma unroll
                for (int i = 0; i < vectors * width; i++) {
                    const int column = column_of(i / width) + i % width;
                    if (column < count) to[column] = shared_sums(result, i / width)[i % width];
                }
            }
        }
    }

  private:
    /* Returns the remainder, and leaves the quotient. */
    __device__ static int64_t split(int64_t &index, const fast_divider &by) {
        if (by.value == 1) return 0;
        const int64_t whole = index;
        index = by.divide(whole);
        return whole - index * by.value;
    }

    __device__ void locate() {
        far_index = row;
#pragma unroll
        for (int dim = 0; dim < near_dims; dim++) {
            if (dim + 1 < work.ndim) {
                indices[dim] = split(far_index, work.sizes[dim]);
            } else {
                indices[dim] = far_index;
                far_index = 0;
            }
        }
    }

    __device__ void measure() {
        const int64_t most = work.team_size * width * vectors;
        count = has_row() ? static_cast<int>(dp_min_i64(end - first, most)) : 0;
    }

    /* Successive rows take turns at two places, so one barrier a pass is enough. */
    template <typename Number, dp_step_kind kind, int index>
    __device__ Number *warp_totals(const total<Number, kind, index> &) const {
        __shared__ Number places[2][max_block_size / warp_size];
        return places[round & 1];
    }

    template <typename Total> __device__ void publish(const Total &own) const {
        if (lane % warp_size == 0) warp_totals(own)[threadIdx.x / warp_size] = own.value;
    }

    template <typename Total> __device__ void gather_warps(Total &own) const {
        constexpr int most = max_block_size / warp_size;
        const int warp = lane % most, first_warp = (threadIdx.x - lane) / warp_size;
        own.value = warp < work.team_size / warp_size ? warp_totals(own)[first_warp + warp]
                                                      : Total::identity();
        own.merge_lanes(most);
    }

    template <typename Number, dp_step_kind kind, int index>
    __device__ Number *segment_total(const total<Number, kind, index> &, int64_t which) const {
        const int64_t place = (row * Program::total_count + index) * work.segments.value + which;
        return reinterpret_cast<Number *>(work.totals + place);
    }

    template <typename Total> __device__ void keep_segment(const Total &own) const {
        if (lane == 0 && has_row()) *segment_total(own, segment) = own.value;
    }

    template <typename Total> __device__ void gather_segments(Total &own) const {
#pragma unroll 1
        for (int each = lane; each < work.segments.value && has_row(); each += work.team_size)
            own.value = Total::merge(own.value, *segment_total(own, each));
    }

    template <typename Number, dp_step_kind kind, int index>
    __device__ void finish(total<Number, kind, index> &own) const {
        if constexpr (kind == DP_STEP_MEAN)
            own.value /= work.is_empty ? 0 : static_cast<Number>(work.length);
    }

    int64_t row, end_row, segment, chunk_index = 0, end;
    int64_t indices[near_dims], far_index;
    int round = 0;
    bool is_done;
};

} // namespace fused
} // namespace dp_gpu

#endif
