/* DP_CHECK_LEAKS. Each new handle is a record here, which is kept for a while after its release. */
#include "debug/checks.h"

#include "core/lock.h"
#include "core/memory.h"
#include "core/output.h"
#include <dlfcn.h>
#include <inttypes.h>
#include <libdispatch/kernel/glue.h>
#include <stdlib.h>

enum { MOST_RETIRED = 1 << 16, MOST_GROUPS_SHOWN = 30 };

/* What a handle was when it was made. Handles that are alike in all of it are listed as one. */
typedef struct birth {
    const char *maker; /* the outermost operator or node; NULL if there was none */
    dp_call_site site;
    int64_t sizes[DP_MAX_DIMS];
    dp_device device;
    dp_dtype dtype;
    int ndim;
} birth;

typedef struct record {
    dp_tensor handle;
    birth made;
    const void *released_at;
    struct record *older, *newer; /* among the live */
} record;

dp_impl dp_released = {
    .device = {DP_CPU, 0},
    .dtype = DP_F32,
    .ndim = 1,
    .contiguous = true,
    .keys = DP_KEY_BIT(DP_KEY_CPU),
    .base_keys = &dp_released.keys,
    .storage = &dp_released.home,
    .refs = INT32_MAX / 2,
    .home = {.refs = INT32_MAX / 2},
};

/* Under DP_LOCK_HANDLES. */
static record *newest;
static void *retired[MOST_RETIRED];
static int64_t live_count, retired_count;

static dp_tensor *follow(dp_tensor *handle, dp_impl *impl) {
    record *made = calloc(1, sizeof *made);
    if (!made) return handle;
    if (handle != &impl->first_handle) dp_free_small(handle, sizeof *handle);
    made->handle.is_followed = true;
    made->made = (birth){NULL, dp_find_call_site(), {0}, impl->device, impl->dtype, impl->ndim};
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

dp_tensor *dp_watch_handle(dp_tensor *handle, dp_impl *impl) {
    dp_read_debug_settings();
    if (dp_is_quiet()) return handle;
    if (dp_is_watching(DP_WATCH_PROFILE) && handle == &impl->first_handle &&
        impl->storage == &impl->home && impl->home.kind != DP_STORAGE_BORROWED)
        dp_count_bytes(impl->device, (int64_t)impl->home.bytes);
    return dp_is_watching(DP_WATCH_LEAKS) ? follow(handle, impl) : handle;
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

bool dp_retire_handle(dp_tensor *handle) {
    if (handle->impl == &dp_released) {
        DP_KEEP_ERROR;
        dp_fail_on_released("dp_release", "the tensor", handle);
        return false;
    }
    record *self = (record *)handle;
    self->released_at = dp_find_call_site().caller;
    handle->impl = &dp_released;
    DP_LOCKED(DP_LOCK_HANDLES);
    if (self->older) self->older->newer = self->newer;
    if (self->newer) self->newer->older = self->older;
    else newest = self->older;
    live_count--;
    retire(self);
    return true;
}

static void say_birth(dp_report *report, const birth *made) {
    Dl_info callee;
    const char *maker = made->maker;
    if (!maker && made->site.callee && dladdr(made->site.callee, &callee)) maker = callee.dli_sname;
    DP_SAY(report, "%s@%s made",
           dp_form_text(made->dtype, dp_int_list(made->sizes, made->ndim)).text,
           dp_device_text(made->device).text);
    if (maker) DP_SAY(report, " by %s", maker);
    dp_say_address(report, made->site.caller);
    if (!maker && !made->site.caller) DP_SAY(report, " by no operator");
}

dp_status dp_fail_on_released(const char *caller, const char *name, const dp_tensor *handle) {
    dp_report cause = {""}, finding = {""};
    DP_SAY(&cause, "%s has been released", name);
    if (handle->is_followed) {
        const record *self = (const record *)handle;
        dp_say_address(&cause, self->released_at);
        DP_SAY(&cause, "; it was a ");
        say_birth(&cause, &self->made);
    }
    DP_SAY(&finding, "%s: %s", caller, cause.text);
    dp_say_whereabouts(&finding, dp_current_frame());
    dp_report_finding(DP_CHECK_LEAKS, &finding);
    dp_set_error(DP_ERROR_ARGUMENT, "%s", cause.text);
    return dp_blame(caller);
}

dp_status dp_refuse_released(const char *caller, const char *name, dp_value value) {
    const dp_tensors tensors = dp_tensors_in(&value);
    for (int i = 0; i < tensors.count; i++)
        if (dp_is_tensor(tensors.tensors[i]) && tensors.tensors[i]->impl == &dp_released)
            return dp_fail_on_released(caller, name, tensors.tensors[i]);
    return DP_OK;
}

dp_status dp_check_for_released(const dp_op *op, dp_context context, const dp_value *arguments,
                                dp_value *results) {
    for (int i = 0; i < op->argument_count; i++)
        DP_TRY(dp_refuse_released(op->name, op->arguments[i].name, arguments[i]));
    return dp_pass_on(op, context, arguments, results);
}

int64_t dp_live_tensor_count(void) {
    DP_LOCKED(DP_LOCK_HANDLES);
    return live_count;
}

typedef struct group {
    birth made;
    int64_t count, bytes;
} group;

static int by_birth(const void *a, const void *b) {
    _Static_assert(sizeof(birth) == 3 * sizeof(void *) + (DP_MAX_DIMS + 2) * sizeof(int64_t),
                   "padding would be compared too");
    return memcmp(a, b, sizeof(birth));
}

static int by_bytes(const void *a, const void *b) {
    const int64_t first = ((const group *)a)->bytes, second = ((const group *)b)->bytes;
    return (first < second) - (first > second);
}

/* From malloc, with a group for each live handle. */
static group *take_census(int64_t *count) {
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
    group *groups = take_census(&count);
    DP_TRY(dp_status_of(groups));
    qsort(groups, (size_t)count, sizeof *groups, by_birth);
    for (int64_t i = 0; i < count; i++) {
        if (group_count == 0 || by_birth(&groups[group_count - 1], &groups[i]) != 0) {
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
    const int64_t shown = file == stderr ? dp_lesser(group_count, MOST_GROUPS_SHOWN) : group_count;
    for (const group *each = groups; each < groups + shown; count -= each++->count) {
        dp_report line = {""};
        say_birth(&line, &each->made);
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
