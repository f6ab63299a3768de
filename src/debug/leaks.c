/* DP_CHECK_LEAKS. Each new handle is a record here, which is kept for a while after its release. */
#include "debug/checks.h"
#include "debug/hooks.h"
#include "profile/spans.h"

#include "base/host_memory.h"
#include "base/lock.h"
#include "base/output.h"
#include "base/refcount.h"
#include "base/thread.h"
#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>

enum { MOST_RETIRED = 1 << 16, MOST_GROUPS_SHOWN = 30 };

/* What a handle was when it was made. Handles that are alike in all of it are listed as one. */
typedef struct creation {
    const char *maker; /* the outermost operator or node; NULL if there was none */
    dp_call_site site;
    int64_t sizes[DP_MAX_DIMS];
    dp_device device;
    dp_dtype dtype;
    int ndim;
} creation;

typedef struct record {
    dp_tensor handle;
    creation made;
    const void *released_at;
    struct record *older, *newer; /* among the live */
} record;

/* Under DP_LOCK_HANDLES. */
static record *newest;
static void *retired[MOST_RETIRED];
static int64_t live_count, retired_count;

static dp_tensor *track(const dp_impl *impl) {
    record *made = calloc(1, sizeof *made);
    if (!made) return NULL;
    dp_clean_up_at_thread_exit();
    dp_number_scopes(&dp_this_thread);
    made->handle.is_tracked = true;
    made->made = (creation){NULL, dp_find_call_site(), {0}, impl->device, impl->dtype, impl->ndim};
    memcpy(made->made.sizes, impl->sizes, (size_t)impl->ndim * sizeof *impl->sizes);
    for (const dp_frame *frame = dp_current_frame(); frame; frame = frame->parent)
        made->made.maker = frame->work.name;
    DP_LOCKED(DP_LOCK_HANDLES);
    made->older = newest;
    if (newest) newest->newer = made;
    newest = made;
    live_count++;
    return &made->handle;
}

dp_tensor *dp_watch_handle(const dp_impl *impl) {
    dp_read_debug_settings();
    if (dp_is_quiet()) return NULL;
    if (dp_is_watching(DP_WATCH_PROFILE) && dp_refcount_is_one(&impl->refcount) &&
        impl->storage == &impl->inline_storage && impl->inline_storage.kind != DP_STORAGE_EXTERNAL)
        dp_count_bytes(impl->device, (int64_t)impl->inline_storage.bytes);
    return dp_is_watching(DP_WATCH_LEAKS) ? track(impl) : NULL;
}

static void retire(void *memory) {
    void **place = &retired[retired_count++ % MOST_RETIRED];
    free(*place);
    *place = memory;
}

void dp_free_later(void *memory) {
    DP_LOCKED(DP_LOCK_HANDLES);
    retire(memory);
}

void dp_retire_handle(dp_tensor *handle) {
    record *self = (record *)handle;
    self->released_at = dp_find_call_site().caller;
    DP_LOCKED(DP_LOCK_HANDLES);
    if (self->older) self->older->newer = self->newer;
    if (self->newer) self->newer->older = self->older;
    else newest = self->older;
    live_count--;
    retire(self);
}

static void describe_creation(dp_report *report, const creation *made) {
    Dl_info callee;
    const char *maker = made->maker;
    if (!maker && made->site.callee && dladdr(made->site.callee, &callee)) maker = callee.dli_sname;
    DP_APPEND(report, "%s@%s made",
              dp_tensor_type_text(made->dtype, dp_int_list(made->sizes, made->ndim)).text,
              dp_device_text(made->device).text);
    if (maker) DP_APPEND(report, " by %s", maker);
    dp_describe_address(report, made->site.caller);
    if (!maker && !made->site.caller) DP_APPEND(report, " by no operator");
}

dp_status dp_fail_on_tracked(const char *caller, const char *name, const dp_tensor *handle) {
    const record *self = (const record *)handle;
    dp_report report = {""};
    DP_APPEND(&report, "%s: ", caller);
    const char *cause = strchr(report.text, '\0');
    DP_APPEND(&report, "%s has been released", name);
    dp_describe_address(&report, self->released_at);
    DP_APPEND(&report, "; it was a ");
    describe_creation(&report, &self->made);
    dp_set_error(DP_ERROR_ARGUMENT, "%s; see dp_escape, dp_carry and dp_keep", cause);
    dp_describe_callers(&report, dp_current_frame());
    dp_report_finding(DP_CHECK_LEAKS, &report);
    return dp_annotate_error(caller);
}

int64_t dp_live_tensor_count(void) {
    DP_LOCKED(DP_LOCK_HANDLES);
    return live_count;
}

typedef struct group {
    creation made;
    int64_t count, bytes;
} group;

static int by_creation(const void *a, const void *b) {
    _Static_assert(sizeof(creation) == 3 * sizeof(void *) + (DP_MAX_DIMS + 2) * sizeof(int64_t),
                   "padding would be compared too");
    return memcmp(a, b, sizeof(creation));
}

static int by_bytes(const void *a, const void *b) {
    const int64_t first = ((const group *)a)->bytes, second = ((const group *)b)->bytes;
    return (first < second) - (first > second);
}

/* From malloc, with a group for each live handle. */
static group *list_live_handles(int64_t *count) {
    DP_LOCKED(DP_LOCK_HANDLES);
    group *groups = dp_alloc_record(((size_t)live_count + 1) * sizeof *groups), *next = groups;
    for (const record *each = newest; groups && each; each = each->older) {
        int64_t bytes = dp_element_size(each->made.dtype);
        for (int dim = 0; dim < each->made.ndim; dim++) bytes *= each->made.sizes[dim];
        *next++ = (group){each->made, 1, bytes};
    }
    *count = live_count;
    return groups;
}

static dp_status print_live(FILE *file, DP_UNUSED const void *nothing) {
    int64_t count, group_count = 0;
    group *groups = list_live_handles(&count);
    DP_TRY(dp_status_of(groups));
    qsort(groups, (size_t)count, sizeof *groups, by_creation);
    for (int64_t i = 0; i < count; i++) {
        if (group_count == 0 || by_creation(&groups[group_count - 1], &groups[i]) != 0) {
            groups[group_count++] = groups[i];
            continue;
        }
        group *last = &groups[group_count - 1];
        last->count++;
        if (__builtin_add_overflow(last->bytes, groups[i].bytes, &last->bytes))
            last->bytes = INT64_MAX;
    }
    qsort(groups, (size_t)group_count, sizeof *groups, by_bytes);
    fprintf(file, "libdispatch: check leaks: %" PRId64 " %s alive\n", count,
            count == 1 ? "tensor is" : "tensors are");
    const int64_t shown = file == stderr ? dp_min_i64(group_count, MOST_GROUPS_SHOWN) : group_count;
    for (const group *each = groups; each < groups + shown; count -= each++->count) {
        dp_report line = {""};
        describe_creation(&line, &each->made);
        fprintf(file, "%12s  %" PRId64 " x %s\n", dp_bytes_text(each->bytes).text, each->count,
                line.text);
    }
    if (count > 0) fprintf(file, "%12s  and %" PRId64 " more\n", "", count);
    free(groups);
    return DP_OK;
}

dp_status dp_write_live_tensors(const char *path) {
    return dp_status_from(__func__, dp_print_to(path, print_live, NULL));
}
