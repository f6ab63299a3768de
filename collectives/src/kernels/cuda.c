/* The CUDA kernels. The ranks compare their calls over MPI (Note [Consistency check]), which waits
 * for no GPU. NCCL then sends the elements (Note [NCCL streams and watchdog]). */
#include "consistency/fingerprint.h"
#include "group.h"
#include "nccl/cache.h"

#include <inttypes.h>
#include <libdispatch/ops.h>
#include <math.h>
#include <stdio.h>

/* Does the work that needs no other rank. NCCL cannot reduce int16, so int16 is widened. */
static dp_status prepare(dp_nccl_collective *collective, const dp_tensor *out,
                         const dp_tensor *self) {
    DP_TRY(dp_status_of(out));
    DP_TRY(dp_nccl_load());
    if (dp_is_capturing())
        return DP_FAIL(DP_ERROR_UNSUPPORTED, "a collective cannot be captured in a graph");
    const bool reduces = collective->kind <= DP_NCCL_REDUCE_SCATTER;
    const bool widens = reduces && self->impl->dtype == DP_I16;
    collective->input = dp_dense(self, widens ? DP_I32 : self->impl->dtype);
    collective->output = widens ? dp_new_like_contiguous(out->impl, DP_I32) : out;
    return collective->input && collective->output ? DP_OK : dp_error_code();
}

/* NCCL's min and max may drop a NaN, so a second collective reduces a mask of the NaNs. Leaves
 * `nan_mask` alone if no NaN can be lost. */
static dp_status prepare_nan_mask(dp_nccl_collective *nan_mask,
                                  const dp_nccl_collective *collective) {
    const bool is_min_or_max =
        collective->reduce_op == DP_COMM_MIN || collective->reduce_op == DP_COMM_MAX;
    if (!is_min_or_max || !dp_is_floating(collective->input->impl->dtype)) return DP_OK;
    *nan_mask = (dp_nccl_collective){
        collective->kind, DP_COMM_MAX, .input = dp_dense(dp_isnan(collective->input), DP_BOOL),
        .output = dp_new_like_contiguous(collective->output->impl, DP_BOOL)};
    return nan_mask->input && nan_mask->output ? DP_OK : dp_error_code();
}

/* `out` is NULL if allocating it has failed. */
static dp_tensor *run(dp_nccl_collective collective, dp_tensor *out, const dp_tensor *self,
                      int64_t group, const char *call) {
    DP_COMM_ACQUIRE(comm, group);
    if (!comm) return NULL;
    dp_nccl_collective nan_mask = {.output = NULL};
    dp_status local_status = prepare(&collective, out, self);
    if (local_status == DP_OK) local_status = prepare_nan_mask(&nan_mask, &collective);
    if (dp_comm_check_consistency(comm, local_status, self, "%s", call) != DP_OK) return NULL;
    if (self->impl->numel == 0) return out;
    dp_nccl_comm *nccl_comm = dp_nccl_cache_get(comm, self->impl->device);
    if (!nccl_comm ||
        dp_mpi_record_failure(comm, dp_nccl_comm_enqueue(nccl_comm, &collective)) != DP_OK)
        return NULL;
    if (!nan_mask.output) return collective.output == out ? out : dp_copy_(out, collective.output);
    if (dp_mpi_record_failure(comm, dp_nccl_comm_enqueue(nccl_comm, &nan_mask)) != DP_OK)
        return NULL;
    return dp_masked_fill_(out, nan_mask.output, dp_float(NAN));
}

static dp_tensor *reduce(const char *name, dp_nccl_kind kind, dp_tensor *out, const dp_tensor *self,
                         const char *op, int64_t group) {
    dp_text call;
    snprintf(call.text, sizeof call.text, "%s with op '%s'", name, op);
    const dp_nccl_collective collective = {kind, .reduce_op = dp_comm_parse_reduce_op(op)};
    return run(collective, out, self, group, call.text);
}

dp_tensor *all_reduce_nccl(const dp_tensor *self, const char *op, int64_t group) {
    return reduce("all_reduce", DP_NCCL_ALL_REDUCE, all_reduce_meta(self, op, group), self, op,
                  group);
}

dp_tensor *reduce_scatter_nccl(const dp_tensor *self, const char *op, int64_t group) {
    return reduce("reduce_scatter", DP_NCCL_REDUCE_SCATTER, reduce_scatter_meta(self, op, group),
                  self, op, group);
}

dp_tensor *broadcast_nccl(const dp_tensor *self, int64_t root, int64_t group) {
    dp_text call;
    snprintf(call.text, sizeof call.text, "broadcast with root %" PRId64, root);
    const dp_nccl_collective collective = {DP_NCCL_BROADCAST, .root = (int)root};
    return run(collective, broadcast_meta(self, root, group), self, group, call.text);
}

dp_tensor *all_gather_nccl(const dp_tensor *self, int64_t group) {
    const dp_nccl_collective collective = {.kind = DP_NCCL_ALL_GATHER};
    return run(collective, all_gather_meta(self, group), self, group, "all_gather");
}
