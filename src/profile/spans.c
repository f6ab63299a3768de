#include "profile/spans.h"

#include "base/lock.h"
#include "base/thread.h"
#include "base/watch.h"
#include "device/device.h"
#include "profile/recording.h"
#include "profile/timers.h"
#include <stdlib.h>

enum { MOST_DEPTH = 128 };

typedef struct span {
    int64_t start, in_children;
    int64_t cpu_bytes, device_bytes, cpu_peak, device_peak;
    int pops_owed; /* by ranges within it that were left out, or have been ended for the host */
    dp_row_index row;
    bool is_range;
    bool is_repeat; /* a span around it has the same row, and so the totals have it already */
} span;

typedef struct dp_span_stack {
    uint64_t serial; /* of the recording that they belong to */
    int thread, depth;
    int floor; /* the first span that no running timer covers */
    span spans[MOST_DEPTH];
} span_stack;

static span_stack *stack_for(uint64_t serial) {
    if (!dp_this_thread.spans && dp_clean_up_at_thread_exit())
        dp_this_thread.spans = calloc(1, sizeof(span_stack));
    span_stack *stack = dp_this_thread.spans;
    if (stack && stack->serial != serial)
        *stack = (span_stack){.serial = serial, .thread = dp_system_thread_id()};
    return stack;
}

/* Its clock has yet to be started. NULL if it is left out. */
static span *push(dp_row_kind kind, const char *name) {
    DP_LOCKED(DP_LOCK_PROFILE);
    dp_profile *profile = dp_the_recording.profile;
    if (!profile) return NULL;
    span_stack *stack = stack_for(dp_the_recording.serial);
    if (!stack || stack->depth == MOST_DEPTH) {
        profile->losses[DP_LOST_DEPTH]++;
        return NULL;
    }
    span *pushed = &stack->spans[stack->depth++];
    *pushed = (span){.row = dp_row_for(profile, kind, name)};
    for (const span *outer = stack->spans; outer < pushed; outer++)
        pushed->is_repeat |= outer->row == pushed->row;
    return pushed;
}

static void raise_to(int64_t *peak, int64_t bytes) {
    *peak = dp_max_i64(*peak, bytes);
}

static void tally(const span_stack *stack, const span *ended, int64_t end) {
    DP_LOCKED(DP_LOCK_PROFILE);
    dp_profile *profile = dp_profile_of(stack->serial);
    if (!profile) return;
    dp_profile_row *row = &profile->rows[ended->row];
    row->calls++;
    row->cpu_self += end - ended->start - ended->in_children;
    dp_add_interval(profile,
                    (dp_interval){ended->start, end, {dp_cpu(), stack->thread}, ended->row, 0});
    if (ended->is_repeat) return;
    row->cpu_total += end - ended->start;
    row->cpu_bytes += ended->cpu_bytes;
    row->device_bytes += ended->device_bytes;
    raise_to(&row->cpu_peak, ended->cpu_peak);
    raise_to(&row->device_peak, ended->device_peak);
}

/* Ends the spans from `index` inward, since a kernel may have left a range open. */
static void pop_to(span_stack *stack, int index) {
    const int64_t end = dp_now();
    while (stack->depth > index) {
        const span *ended = &stack->spans[--stack->depth];
        tally(stack, ended, end);
        if (stack->depth == 0) continue;
        span *outer = &stack->spans[stack->depth - 1];
        outer->pops_owed += ended->pops_owed + (ended->is_range && stack->depth > index);
        outer->in_children += end - ended->start;
        outer->cpu_bytes += ended->cpu_bytes;
        outer->device_bytes += ended->device_bytes;
        raise_to(&outer->cpu_peak, ended->cpu_peak);
        raise_to(&outer->device_peak, ended->device_peak);
    }
}

static dp_stream *stream_to_time(dp_device device) {
    if (!device.type) return NULL;
    dp_stream *stream = dp_current_stream_on(dp_state_of(device));
    return !dp_stream_is_capturing(stream) && dp_timing_method_of(device) == DP_TIMED_BY_EVENTS
               ? stream
               : NULL;
}

void dp_begin_work_span(dp_span_mark *mark, const dp_work *work, bool is_continued) {
    dp_stream *stream = stream_to_time(work->device);
    const dp_row_kind kind = work->node        ? DP_ROW_NODE
                             : work->is_module ? DP_ROW_MODULE
                                               : DP_ROW_RANGE;
    span *pushed = is_continued ? NULL : push(work->op ? DP_ROW_OPERATOR : kind, work->name);
    span_stack *stack = dp_this_thread.spans;
    *mark = (dp_span_mark){.serial = stack ? stack->serial : 0,
                           .index = pushed && stack ? stack->depth - 1 : -1};
    if (stack && stream && stack->depth > stack->floor && dp_start_timer(stream, &mark->event)) {
        mark->stream = stream;
        mark->outer_floor = stack->floor;
        stack->floor = stack->depth;
    }
    if (pushed) pushed->start = dp_now();
}

void dp_end_work_span(const dp_span_mark *mark) {
    span_stack *stack = dp_this_thread.spans;
    const bool is_current = stack && stack->serial == mark->serial;
    if (mark->stream) {
        dp_owners owners = {0};
        if (is_current) owners = dp_owners_from(stack->floor = mark->outer_floor);
        dp_end_timer(mark->stream, mark->event, &owners);
    }
    if (is_current && mark->index >= 0) pop_to(stack, mark->index);
}

void dp_begin_range_span(const char *name) {
    span *pushed = push(DP_ROW_RANGE, name);
    span_stack *stack = dp_this_thread.spans;
    if (!pushed && stack && stack->depth > 0) stack->spans[stack->depth - 1].pops_owed++;
    if (!pushed) return;
    pushed->is_range = true;
    pushed->start = dp_now();
}

void dp_end_range_span(void) {
    span_stack *stack = dp_this_thread.spans;
    if (!stack || stack->depth == 0) return;
    span *innermost = &stack->spans[stack->depth - 1], *owner = innermost;
    while (owner > stack->spans && !owner->is_range && !owner->pops_owed) owner--;
    if (owner->pops_owed) owner->pops_owed--;
    else if (innermost->is_range) pop_to(stack, stack->depth - 1);
}

void dp_end_all_spans(void) {
    span_stack *stack = dp_this_thread.spans;
    if (stack) pop_to(stack, 0);
}

void dp_count_bytes(dp_device device, int64_t bytes) {
    if (device.type == DP_META || dp_is_quiet()) return;
    const bool is_cpu = device.type == DP_CPU;
    const int64_t in_use = dp_memory_statistic(device, DP_BYTES_IN_USE);
    span_stack *stack = dp_this_thread.spans;
    if (stack && stack->depth > 0) {
        span *innermost = &stack->spans[stack->depth - 1];
        *(is_cpu ? &innermost->cpu_bytes : &innermost->device_bytes) += bytes;
        raise_to(is_cpu ? &innermost->cpu_peak : &innermost->device_peak, in_use);
    }
    DP_LOCKED(DP_LOCK_PROFILE);
    dp_profile *profile = dp_the_recording.profile;
    if (profile) raise_to(is_cpu ? &profile->cpu_peak : &profile->device_peak, in_use);
}

dp_owners dp_owners_from(int floor) {
    const span_stack *stack = dp_this_thread.spans;
    dp_owners owners = {.serial = stack ? stack->serial : 0};
    if (!stack || stack->depth == 0) return owners;
    owners.cause = stack->spans[stack->depth - 1].row;
    for (int i = stack->depth - 1; i >= floor && owners.count < DP_COUNT(owners.rows); i--)
        if (!stack->spans[i].is_repeat) owners.rows[owners.count++] = stack->spans[i].row;
    return owners;
}

void dp_add_device_time(dp_profile *profile, const dp_owners *owners, int64_t nanoseconds) {
    for (int i = 0; i < owners->count; i++)
        profile->rows[owners->rows[i]].device_total += nanoseconds;
}
