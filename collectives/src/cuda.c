/* CUDA's kernels. The hosts come to an agreement over MPI (Note [Agreement]), for which no GPU has
 * to be idle, and NCCL then moves the elements (Note [Links]). */
#include "agreement.h"
#include "group.h"
#include "routes.h"

#include <inttypes.h>
#include <libdispatch/ops.h>
#include <math.h>
#include <stdio.h>

/* All that a rank does alone. NCCL has no arithmetic in int16. */
static dp_status prepare(dp_comm_transfer *transfer, const dp_tensor *out, const dp_tensor *self) {
    DP_TRY(dp_status_of(out));
    DP_TRY(dp_nccl_load());
    if (dp_is_capturing())
        return DP_FAIL(DP_ERROR_UNSUPPORTED, "a collective cannot be captured in a graph");
    const bool reduces = transfer->pattern <= DP_COMM_REDUCE_SCATTER;
    const bool widens = reduces && self->impl->dtype == DP_I16;
    transfer->from = dp_dense(self, widens ? DP_I32 : self->impl->dtype);
    transfer->to = widens ? dp_new_like_contiguous(out->impl, DP_I32) : out;
    return transfer->from && transfer->to ? DP_OK : dp_error_code();
}

/* NCCL's min and max may drop a NaN, so where there is one travels too. Leaves `nans` alone if no
 * NaN can be lost. */
static dp_status prepare_nans(dp_comm_transfer *nans, const dp_comm_transfer *transfer) {
    const bool is_extreme =
        transfer->reduction == DP_COMM_MIN || transfer->reduction == DP_COMM_MAX;
    if (!is_extreme || !dp_is_floating(transfer->from->impl->dtype)) return DP_OK;
    *nans = (dp_comm_transfer){transfer->pattern, DP_COMM_MAX,
                               .from = dp_dense(dp_isnan(transfer->from), DP_BOOL),
                               .to = dp_new_like_contiguous(transfer->to->impl, DP_BOOL)};
    return nans->from && nans->to ? DP_OK : dp_error_code();
}

/* `out` is NULL if making it has failed. */
static dp_tensor *run(dp_comm_transfer transfer, dp_tensor *out, const dp_tensor *self,
                      int64_t group, const char *call) {
    DP_COMM_HOLD(channel, group);
    if (!channel) return NULL;
    dp_comm_transfer nans = {.to = NULL};
    dp_status readiness = prepare(&transfer, out, self);
    if (readiness == DP_OK) readiness = prepare_nans(&nans, &transfer);
    if (dp_comm_agree(channel, readiness, self, "%s", call) != DP_OK) return NULL;
    if (self->impl->numel == 0) return out;
    dp_comm_link *link = dp_comm_link_from(channel, self->impl->device);
    if (!link || dp_comm_break_on_failure(channel, dp_comm_enqueue(link, &transfer)) != DP_OK)
        return NULL;
    if (!nans.to) return transfer.to == out ? out : dp_copy_(out, transfer.to);
    if (dp_comm_break_on_failure(channel, dp_comm_enqueue(link, &nans)) != DP_OK) return NULL;
    return dp_masked_fill_(out, nans.to, dp_float(NAN));
}

static dp_tensor *reduce(const char *name, dp_comm_pattern pattern, dp_tensor *out,
                         const dp_tensor *self, const char *op, int64_t group) {
    dp_text call;
    snprintf(call.text, sizeof call.text, "%s with op '%s'", name, op);
    const dp_comm_transfer transfer = {pattern, .reduction = dp_comm_reduction_named(op)};
    return run(transfer, out, self, group, call.text);
}

dp_tensor *all_reduce_nccl(const dp_tensor *self, const char *op, int64_t group) {
    return reduce("all_reduce", DP_COMM_ALL_REDUCE, all_reduce_meta(self, op, group), self, op,
                  group);
}

dp_tensor *reduce_scatter_nccl(const dp_tensor *self, const char *op, int64_t group) {
    return reduce("reduce_scatter", DP_COMM_REDUCE_SCATTER, reduce_scatter_meta(self, op, group),
                  self, op, group);
}

dp_tensor *broadcast_nccl(const dp_tensor *self, int64_t root, int64_t group) {
    dp_text call;
    snprintf(call.text, sizeof call.text, "broadcast with root %" PRId64, root);
    const dp_comm_transfer transfer = {DP_COMM_BROADCAST, .root = (int)root};
    return run(transfer, broadcast_meta(self, root, group), self, group, call.text);
}

dp_tensor *all_gather_nccl(const dp_tensor *self, int64_t group) {
    const dp_comm_transfer transfer = {.pattern = DP_COMM_ALL_GATHER};
    return run(transfer, all_gather_meta(self, group), self, group, "all_gather");
}
