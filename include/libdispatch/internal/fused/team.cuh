/* The threads that take one row of a fused call: where they are, and how they reduce it. See
 * ../fused.cuh. */
#ifndef LIBDISPATCH_INTERNAL_FUSED_TEAM_CUH
#define LIBDISPATCH_INTERNAL_FUSED_TEAM_CUH

#include <libdispatch/internal/fused/operand.cuh>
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

/* A kernel's shape. `Stored` is its native type, where bf16 stands for f16 too. */
template <typename Program, typename Stored, bool resident, bool general> struct geometry {
    using program = Program;
    using real = typename Program::real;
    using stored = Stored;
    using index = std::conditional_t<general, int64_t, int32_t>; /* of a row or a column */
    static constexpr bool is_resident = resident, is_general = general;
    static constexpr int width = sizeof(Stored) == 2 ? 8 : 4;

  private:
    /* The more operands an element has, the fewer elements fit in a thread's registers. */
    static constexpr int loads = Program::element_load_count;
    static constexpr bool keeps_rows = resident && Program::total_count > 0;
    static constexpr int elements = general                                                  ? 4
                                    : keeps_rows && loads <= 1                               ? 32
                                    : loads <= (keeps_rows ? 3 : 2) && !Program::is_gradient ? 16
                                                                                             : 8;

  public:
    static constexpr int vectors = elements / width;
    static constexpr int max_block_size = elements == 32 ? 1024 : 512;
    /* So that 1024 threads of an aligned kernel fit on a multiprocessor. */
    static constexpr int min_blocks = general ? 1 : 1024 / max_block_size;
};

template <typename Geometry> class team : public Geometry {
    using Program = typename Geometry::program;
    static constexpr bool resident = Geometry::is_resident;

  public:
    using Geometry::max_block_size;
    using Geometry::vectors;
    using Geometry::width;
    using typename Geometry::index;
    using typename Geometry::real;

    const parameters<Program> &all;
    const division &work;
    int lane;    /* among the team's threads */
    index first; /* column of the chunk */
    int count;   /* of the chunk's columns; 0 if the team has no row */

    __device__ explicit team(const parameters<Program> &given) : all(given), work(given.work) {
        const int own = static_cast<int>(threadIdx.x * work.team_magic >> team_shift);
        lane = static_cast<int>(threadIdx.x) - own * work.team_size;
        index rest = index(blockIdx.x) * work.teams_per_block + own;
        const bool exists = rest < index(work.team_count);
        segment = split(rest, work.segments);
        if constexpr (Program::is_gradient) {
            chunk_index = split(rest, work.chunks);
            row = rest * index(work.span) + chunk_index;
            end_row = exists ? (rest + 1) * index(work.span) : 0;
        } else {
            row = rest;
            end_row = exists ? row + 1 : 0;
        }
        locate();
    }

    /* A chunk's rows are interleaved with the other chunks', so all teams read near each other.
     * Every team goes round as often, since a block's threads wait for each other. */
    __device__ bool next_row() {
        if (!Program::is_gradient || ++round == work.chunk_rows) return false;
        row += index(work.chunks.value);
        /* Or the compiler would keep every address that depends on these in a register. */
        asm volatile("" : "+r"(lane));
        if constexpr (!Geometry::is_general) asm volatile("" : "+r"(segment));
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

    /* Of an operand that is native, and so not far. */
    __device__ char *near_row(const operand &of) const {
        return of.data + near_offset(of);
    }

    __device__ int64_t offset_of_row(const operand &of) const {
        return Geometry::is_general && work.is_far ? far_offset(work, of, row) : near_offset(of);
    }

    /* While a team reduces and stores a row, nothing else keeps its share of memory busy. */
    __device__ void prefetch_next_row(const operand &of, const void *at) const {
        if constexpr (resident && Program::is_gradient) {
            if (indices[0] + work.chunks.value >= work.near_sizes[0].value || work.chunk_rows == 1)
                return;
            const char *next =
                static_cast<const char *>(at) + work.chunks.value * of.near_strides[0];
            asm volatile("prefetch.global.L2 [%0];" ::"l"(next));
        }
    }

    /* The row of sums that this team adds to. */
    __device__ real *sums_of(const operand &result) const {
        return reinterpret_cast<real *>(result.data + chunk_index * result.chunk_stride +
                                        offset_of_row(result));
    }

    /* This thread's place in shared memory for four of such sums. */
    __device__ aligned_vector<real, 4> *shared_sums(const operand &result, int which) const {
        extern __shared__ __align__(32) char dp_shared_sums[];
        const int place = result.shared_index * (vectors * width / 4) + which;
        return reinterpret_cast<aligned_vector<real, 4> *>(dp_shared_sums) + place * blockDim.x +
               threadIdx.x;
    }

    /* Within the chunk. */
    __device__ int column_of(int vector) const {
        return (vector * work.team_size + lane) * width;
    }

    __device__ void begin(int pass) {
        first = segment * index(work.segment_length);
        end = min(first + index(work.segment_length), index(work.length));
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
            value = load_one<Number>(from.data + offset_of_row(from), from.dtype);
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
            store_one(to.data + offset_of_row(to), to.dtype, value);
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
            if (work.chunk_rows == 1) return; /* nothing accumulates */
            row -= (work.chunk_rows - 1) * index(work.chunks.value);
            locate();
            begin(0);
#pragma unroll 1
            for (int i = 0; i < Program::result_count; i++) {
                const operand &result = all.results[i];
#pragma unroll 1
                for (int j = 0; j < vectors * width && result.shared_index >= 0; j += 4) {
                    const int column = column_of(j / width) + j % width;
                    if (column < count)
                        store_as<real>(
                            reinterpret_cast<char *>(sums_of(result) + first + column),
                            *reinterpret_cast<numbers<real, 4> *>(shared_sums(result, j / 4)),
                            count - column);
                }
            }
        }
    }

  private:
    /* Returns the remainder, and leaves the quotient. */
    __device__ static index split(index &rest, const fast_divider &by) {
        if (index(by.value) == 1) return 0;
        const index whole = rest;
        rest = index(by.divide(std::make_unsigned_t<index>(whole)));
        return whole - rest * index(by.value);
    }

    __device__ void locate() {
        indices[0] = static_cast<uint32_t>(row);
        indices[1] = indices[2] = 0;
#pragma unroll
        for (int dim = 0; dim + 1 < near_dims && work.ndim > 1; dim++) {
            const auto &size = work.near_sizes[dim];
            indices[dim + 1] = (__umulhi(indices[dim], size.magic) + indices[dim]) >> size.shift;
            indices[dim] -= indices[dim + 1] * size.value;
        }
    }

    __device__ int64_t near_offset(const operand &of) const {
        uint64_t offset = 0;
#pragma unroll
        for (int dim = 0; dim < near_dims; dim++)
            offset += uint64_t{indices[dim]} * of.near_strides[dim];
        return static_cast<int64_t>(offset);
    }

    __device__ void measure() {
        const index most = work.team_size * width * vectors;
        count = has_row() ? static_cast<int>(min(end - first, most)) : 0;
    }

    /* Successive rows take turns at two places, so one barrier a pass is enough. */
    template <typename Number, dp_step_kind kind, int which_total>
    __device__ Number *warp_totals(const total<Number, kind, which_total> &) const {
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

    template <typename Number, dp_step_kind kind, int which_total>
    __device__ Number *segment_total(const total<Number, kind, which_total> &,
                                     int64_t which) const {
        const int64_t place =
            (int64_t{row} * Program::total_count + which_total) * work.segments.value + which;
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

    template <typename Number, dp_step_kind kind, int which_total>
    __device__ void finish(total<Number, kind, which_total> &own) const {
        if constexpr (kind == DP_STEP_MEAN)
            own.value /= work.is_empty ? 0 : static_cast<Number>(work.length);
    }

    index row, end_row, segment, chunk_index = 0, end;
    uint32_t indices[near_dims];
    int round = 0;
    bool is_done;
};

} // namespace fused
} // namespace dp_gpu

#endif
