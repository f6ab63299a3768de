/* The CUDA kernel of a fused plan; see Note [Passes].
 *
 * A team of threads takes a row, a chunk of columns at a time. Each thread holds a few vectors of
 * four elements of the chunk. If one chunk covers the row, the row stays in registers from pass to
 * pass, and memory is read once. Otherwise each pass reads the row again, mostly from the L2 cache.
 * If long rows are too few to fill the GPU, several teams share each, with a launch for each pass.
 *
 * The generator writes a struct with the plan's counts, an `element` with a member for each slot,
 * and `run`, which takes a team through one row. Dtypes and strides are run-time values, so a plan
 * compiles to at most two kernels for each compute type. */
#ifndef LIBDISPATCH_INTERNAL_FUSED_CUH
#define LIBDISPATCH_INTERNAL_FUSED_CUH

#include <libdispatch/internal/fused_chunk.cuh>
#include <libdispatch/internal/fused_team.cuh>

namespace dp_gpu {
namespace fused {

template <typename Program, bool is_resident>
__global__ void __launch_bounds__(max_block_size)
    fused_kernel(const __grid_constant__ parameters<Program> all) {
    team<Program, is_resident> own(all);
    pdl_wait();
    do Program::run(own);
    while (own.next_row());
    own.flush_sums();
}

DP_HOST_NOINLINE operand operand_for(const dp_fused_operand &given, const dp_fused_call *call) {
    operand own = {given.data,  given.step, given.shift,       given.chunk_stride, {},
                   given.dtype, false,      given.accumulates, -1};
    const int64_t size = dp_element_size(given.dtype);
    int64_t offsets = reinterpret_cast<intptr_t>(given.data) | given.chunk_stride;
    for (int dim = 0; dim < call->ndim; dim++) offsets |= own.strides[dim] = given.strides[dim];
    if (given.shift) offsets |= (given.shift | call->length) * size;
    own.is_aligned = given.step == size && (offsets & (width * size - 1)) == 0;
    return own;
}

/* How many threads a GPU runs at once, roughly. It is a constant, so that the order of a sum is the
 * same on every GPU. */
constexpr int64_t resident_threads = 132 * 1024;

/* `vectors` is the number that a thread holds. */
DP_HOST_NOINLINE dp_status divide(division *work, grid *shape, dp_fused_call *call, int vectors,
                                  bool is_resident) {
    constexpr int64_t usual_block = 128, least_chunks_per_segment = 4, least_rows_per_sum = 4;
    int64_t threads = dp_divide_up(call->length, width * vectors);
    if (!call->plan->reduces && threads > 2 * usual_block) threads = usual_block;
    threads = dp_min_i64(threads, max_block_size);
    int team_size = 1;
    while (team_size < threads) team_size += dp_min_i64(team_size, warp_size);
    const int64_t chunk = int64_t{team_size} * width * vectors,
                  chunks = dp_divide_up(call->length, chunk);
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
        work->chunk_rows = dp_max_i64(dp_divide_up(call->span, wanted), least_rows_per_sum);
    }
    const int64_t chunk_count = dp_divide_up(call->span, work->chunk_rows);
    DP_TRY(dp_set_chunks(call, chunk_count, call->compute));

    work->length = call->length;
    work->span = call->span;
    work->team_count = spans * chunk_count * segments;
    work->segments = fast_divider::of(segments);
    work->chunks = fast_divider::of(chunk_count);
    work->ndim = call->ndim;
    for (int dim = 0; dim + 1 < call->ndim; dim++)
        work->sizes[dim] = fast_divider::of(call->sizes[dim]);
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

template <typename Program, bool is_resident> dp_status launch_as(dp_fused_call *call) {
    constexpr int vectors = vectors_of<Program>;
    parameters<Program> all = {};
    grid shape = {};
    DP_TRY(divide(&all.work, &shape, call, vectors, is_resident));
    for (int i = 0; i < Program::load_count; i++) all.loads[i] = operand_for(call->loads[i], call);
    for (int i = 0; i < Program::result_count; i++)
        all.results[i] = operand_for(call->results[i], call);
    for (int i = 0; i < Program::uniform_count; i++) all.uniforms[i] = call->uniforms[i];
    if (is_resident)
        share_sums(all.results, Program::result_count, &shape,
                   vectors * width * sizeof(typename Program::real));
    const auto kernel = fused_kernel<Program, is_resident>;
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

} // namespace fused

/* A dp_fused_kernel. Only the plan for floats has a second kernel to keep its rows in registers. */
template <typename Program> dp_status launch_fused(dp_fused_call *call) {
    using namespace fused;
    if constexpr (Program::total_count == 0) {
        return launch_as<Program, true>(call);
    } else {
        if constexpr (Program::is_tuned) {
            if (call->length <= max_block_size * width * vectors_of<Program>)
                return launch_as<Program, true>(call);
        }
        return launch_as<Program, false>(call);
    }
}

} // namespace dp_gpu

#endif
