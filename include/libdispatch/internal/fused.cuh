/* The CUDA kernel of a fused plan; see Note [Passes].
 *
 * A team of threads takes a row, a chunk of columns at a time. Each thread holds a few vectors of
 * the chunk. If one chunk covers the row, the row stays in registers from pass to
 * pass, and memory is read once. Otherwise each pass reads the row again, mostly from the L2 cache.
 * If long rows are too few to fill the GPU, several teams share each, with a launch for each pass.
 *
 * The generator writes a struct with the plan's counts, an `element` with a member for each slot,
 * and `run`, which takes a team through one row. Each plan has a general kernel, for every dtype
 * and alignment. The plan for floats in float32 also has kernels for aligned vectors of common
 * dtypes, which call no function and so need fewer registers. */
#ifndef LIBDISPATCH_INTERNAL_FUSED_CUH
#define LIBDISPATCH_INTERNAL_FUSED_CUH

#include <libdispatch/internal/fused/chunk.cuh>
#include <libdispatch/internal/fused/team.cuh>

namespace dp_gpu {
namespace fused {

template <typename Geometry>
__global__ void __launch_bounds__(Geometry::max_block_size, Geometry::min_blocks)
    fused_kernel(const __grid_constant__ parameters<typename Geometry::program> all) {
    team<Geometry> own(all);
    pdl_wait();
    do Geometry::program::run(own);
    while (own.next_row());
    own.flush_sums();
}

/* A 16-bit float if an operand's rows are of one, or else the compute type. */
DP_HOST_NOINLINE dp_dtype narrowest_float(const dp_fused_call *call) {
    for (int i = 0; i < call->plan->load_count + call->op->result_count; i++) {
        const int result = i - call->plan->load_count;
        const dp_fused_operand &operand = result < 0 ? call->loads[i] : call->results[result];
        if (operand.step && (operand.dtype == DP_F16 || operand.dtype == DP_BF16))
            return operand.dtype;
    }
    return call->compute;
}

DP_HOST_NOINLINE bool is_far(const dp_fused_call *call) {
    bool is_far = call->ndim > near_dims || call->row_count > INT32_MAX;
    for (int dim = 0; dim < call->ndim; dim++) {
        for (int i = 0; i < call->plan->load_count; i++)
            is_far |= call->loads[i].strides[dim] > UINT32_MAX;
        for (int i = 0; i < call->op->result_count; i++)
            is_far |= call->results[i].strides[dim] > UINT32_MAX;
    }
    return is_far;
}

/* In a kernel whose native dtype is `stored`, which moves `width` elements at a time. */
DP_HOST_NOINLINE access access_for(const dp_fused_operand &operand, const dp_fused_call *call,
                                   dp_dtype stored, int width) {
    if (!operand.data) return access::absent;
    if (operand.step == 0) return access::repeated;
    const int64_t size = dp_element_size(operand.dtype);
    int64_t offsets = reinterpret_cast<intptr_t>(operand.data);
    for (int dim = 0; dim < call->ndim; dim++) offsets |= operand.strides[dim];
    if (operand.shift) offsets |= (operand.shift | call->length) * size;
    if (offsets % (width * size) != 0) return access::general;
    if (operand.dtype == stored) return access::native;
    return operand.dtype == DP_F32 ? access::wide : size == 1 ? access::bytes : access::general;
}

/* Whether a kernel that is not general can take the call. `truths` are the results that are tests:
 * any other integer would have to become 0 or 1 to be stored as a bool. */
DP_HOST_NOINLINE bool is_aligned(const dp_fused_call *call, dp_dtype stored, uint32_t truths) {
    const int width = stored == DP_F32 ? 4 : 8;
    constexpr int64_t most = 1 << 30; /* so that rows, columns and teams are numbered in 32 bits */
    if (call->length % width != 0 || call->length > most ||
        call->row_count * dp_divide_up(call->length, 1024) > most || is_far(call))
        return false;
    for (int i = 0; i < call->plan->load_count; i++)
        if (access_for(call->loads[i], call, stored, width) == access::general) return false;
    for (int i = 0; i < call->op->result_count; i++) {
        const dp_fused_operand &result = call->results[i];
        const access how = access_for(result, call, stored, width);
        if (how == access::absent || call->op->results[i].is_per_row) continue;
        const bool fits =
            call->are_floats >> i & 1
                ? how == access::native || how == access::wide
                : how == access::bytes && (result.dtype != DP_BOOL || truths >> i & 1);
        if (!fits) return false;
    }
    return true;
}

DP_HOST_NOINLINE void describe_rows(division *work, const dp_fused_call *call) {
    work->ndim = call->ndim;
    work->is_far = is_far(call);
    for (int dim = 0; dim + 1 < call->ndim; dim++)
        work->sizes[dim] = fast_divider::of(call->sizes[dim]);
    for (int dim = 0; dim + 1 < near_dims && !work->is_far; dim++) {
        const auto size = static_cast<uint32_t>(dim < call->ndim ? call->sizes[dim] : 1);
        const uint32_t shift = size == 1 ? 0 : 32 - __builtin_clz(size - 1);
        const uint64_t excess = (uint64_t{1} << shift) - size;
        work->near_sizes[dim] = {size, static_cast<uint32_t>((excess << 32) / size) + 1, shift};
    }
}

DP_HOST_NOINLINE operand operand_for(const dp_fused_operand &given, const dp_fused_call *call,
                                     const division &work, dp_dtype stored, int width) {
    operand own = {given.data, {},          access_for(given, call, stored, width),
                   given.step, given.shift, given.chunk_stride,
                   {},         given.dtype, given.accumulates,
                   -1};
    if (work.is_far && own.how == access::native) own.how = access::general;
    for (int dim = 0; dim < work.ndim; dim++) {
        own.strides[dim] = given.strides[dim];
        if (dim < near_dims) own.near_strides[dim] = static_cast<uint32_t>(given.strides[dim]);
    }
    return own;
}

/* How many threads a GPU runs at once, roughly. It is a constant, so that the order of a sum is the
 * same on every GPU. */
constexpr int64_t resident_threads = 132 * 1024;

/* `elements` is the number that a thread holds. */
DP_HOST_NOINLINE dp_status divide(division *work, grid *shape, dp_fused_call *call, int elements,
                                  int max_block_size, bool is_resident) {
    constexpr int64_t usual_block = 128, least_chunks_per_segment = 4, least_rows_per_sum = 4,
                      most_rows_per_sum = 1024;
    int64_t threads = dp_divide_up(call->length, elements);
    if (!call->plan->total_count && threads > 2 * usual_block) threads = usual_block;
    threads = dp_min_i64(threads, max_block_size);
    int team_size = 1;
    while (team_size < threads) team_size += dp_min_i64(team_size, warp_size);
    const int64_t chunk = int64_t{team_size} * elements, chunks = dp_divide_up(call->length, chunk);
    int64_t segments = is_resident ? chunks : 1;
    if (!is_resident && call->row_count * team_size < resident_threads / 2)
        segments = dp_min_i64(dp_divide_up(resident_threads, call->row_count * team_size),
                              dp_divide_up(chunks, least_chunks_per_segment));
    work->segment_length = dp_divide_up(chunks, segments) * chunk;
    segments = dp_divide_up(call->length, work->segment_length);

    const int64_t spans = call->row_count / call->span;
    work->chunk_rows = 1;
    if (call->accumulating) {
        const int64_t wanted = dp_max_i64(resident_threads / (spans * segments * team_size), 1);
        const int64_t rows = dp_max_i64(dp_divide_up(call->span, wanted), least_rows_per_sum);
        work->chunk_rows = static_cast<int>(dp_min_i64(rows, most_rows_per_sum));
    }
    const int64_t chunk_count = dp_divide_up(call->span, work->chunk_rows);
    DP_TRY(dp_set_chunks(call, chunk_count, call->compute));

    work->length = call->length;
    work->span = call->span;
    work->team_count = spans * chunk_count * segments;
    work->segments = fast_divider::of(segments);
    work->chunks = fast_divider::of(chunk_count);
    describe_rows(work, call);
    work->team_size = team_size;
    work->team_magic = static_cast<uint32_t>(dp_divide_up(1 << team_shift, team_size));
    work->teams_per_block = static_cast<int>(dp_divide_up(usual_block, team_size));
    work->wanted = call->wanted;
    work->are_floats = call->are_floats;
    work->is_empty = call->is_empty;
    work->only_pass = -1;
    work->random = call->random;
    work->random_origin = call->random_origin;
    work->blocks_per_draw = call->blocks_per_draw;
    work->fault = static_cast<dp_cuda_fault_record *>(call->fault);
    work->name = call->op->name;
    *shape = grid{call->device, dp_divide_up(work->team_count, work->teams_per_block),
                  team_size * work->teams_per_block}
                 .with_pdl();
    return DP_OK;
}

/* A team that stays on its columns sums them in shared memory, as far as that goes. */
DP_HOST_NOINLINE void share_sums(operand *results, int count, grid *shape, size_t thread_bytes) {
    constexpr size_t most_bytes = 40 << 10;
    const size_t bytes = thread_bytes * shape->block_size;
    for (int i = 0; i < count && shape->shared_bytes + bytes <= most_bytes; i++) {
        if (!results[i].accumulates) continue;
        results[i].shared_index = static_cast<int8_t>(shape->shared_bytes / bytes);
        shape->shared_bytes += bytes;
    }
}

template <typename Geometry> dp_status launch_as(dp_fused_call *call, dp_dtype stored) {
    using Program = typename Geometry::program;
    constexpr bool is_resident = Geometry::is_resident;
    constexpr int width = Geometry::width, elements = Geometry::vectors * width;
    parameters<Program> all = {};
    grid shape = {};
    DP_TRY(divide(&all.work, &shape, call, elements, Geometry::max_block_size, is_resident));
    all.work.is_f16 = stored == DP_F16;
    for (int i = 0; i < Program::load_count; i++)
        all.loads[i] = operand_for(call->loads[i], call, all.work, stored, width);
    for (int i = 0; i < Program::result_count; i++)
        all.results[i] = operand_for(call->results[i], call, all.work, stored, width);
    for (int i = 0; i < Program::uniform_count; i++) all.uniforms[i] = call->uniforms[i];
    if (is_resident)
        share_sums(all.results, Program::result_count, &shape,
                   elements * sizeof(typename Program::real));
    const auto kernel = fused_kernel<Geometry>;
    const int64_t segments = all.work.segments.value;
    if (is_resident || segments == 1) return DP_CUDA_CHECK(launch(kernel, shape, all));

    dp_note_path("split rows");
    const int64_t count = call->row_count * segments * Program::total_count;
    const dp_tensor *totals = dp_new_tensor(dp_int_list(&count, 1), DP_I64, call->device);
    DP_TRY(dp_status_of(totals));
    all.work.totals = reinterpret_cast<dp_number *>(totals->impl->data);
    for (all.work.only_pass = 1; all.work.only_pass <= (Program::last_pass | 1);
         all.work.only_pass += 2)
        DP_TRY(DP_CUDA_CHECK(launch(kernel, shape, all)));
    return DP_OK;
}

template <typename Program, typename Stored>
dp_status launch_aligned(dp_fused_call *call, dp_dtype stored) {
    using resident = geometry<Program, Stored, true, false>;
    if constexpr (Program::total_count > 0) {
        if (call->length > resident::max_block_size * resident::width * resident::vectors)
            return launch_as<geometry<Program, Stored, false, false>>(call, stored);
    }
    return launch_as<resident>(call, stored);
}

} // namespace fused

/* A dp_fused_kernel. */
template <typename Program> dp_status launch_fused(dp_fused_call *call) {
    using namespace fused;
    if constexpr (Program::is_tuned) {
        const dp_dtype stored = narrowest_float(call);
        if (is_aligned(call, stored, Program::truths))
            return stored == DP_F32 ? launch_aligned<Program, float>(call, stored)
                                    : launch_aligned<Program, bf16>(call, stored);
    }
    using general = geometry<Program, typename Program::real, Program::total_count == 0, true>;
    return launch_as<general>(call, call->compute);
}

} // namespace dp_gpu

#endif
