/* Finding operators by name. */
#include "dispatch/library.h"

#include "base/error.h"
#include "base/hooks.h"
#include "base/lock.h"
#include "base/suggest.h"
#include "dispatch/registry.h"
#include "dispatch/startup.h"
#include <libdispatch/kernel/inspect.h>
#include <stdlib.h>

/* Generated from ops.yaml. Other libraries follow it. A library that is withdrawn keeps its place,
 * since another thread may be passing through it. */
static dp_library *next_library(const dp_library *library) {
    dp_library *next = __atomic_load_n(&library->next, __ATOMIC_ACQUIRE);
    while (next && !__atomic_load_n(&next->serial, __ATOMIC_ACQUIRE))
        next = __atomic_load_n(&next->next, __ATOMIC_ACQUIRE);
    return next;
}

static int compare_names(const void *name, const void *op) {
    return strcmp(name, (*(dp_op *const *)op)->name);
}

/* Its place in the library's list; NULL if it has none. */
static dp_op *const *search(const dp_library *library, const char *name) {
    if (library->op_count == 0) return NULL;
    return bsearch(name, library->ops, (size_t)library->op_count, sizeof(dp_op *), compare_names);
}

const dp_op *dp_op_named(const char *name) {
    dp_op *const *found = NULL;
    for (const dp_library *each = dp_hooks.built_in_operators; each && !found;
         each = next_library(each))
        found = search(each, name);
    return found ? *found : NULL;
}

const char *dp_op_place(const dp_op *op, int *line) {
    if (!op || !op->library->lines) return NULL;
    if (line) *line = op->library->lines[search(op->library, op->name) - op->library->ops];
    return op->library->name;
}

const dp_op *dp_next_op(dp_op_cursor *cursor) {
    if (!cursor->library) cursor->library = dp_hooks.built_in_operators;
    while (cursor->index == cursor->library->op_count) {
        const dp_library *next = next_library(cursor->library);
        if (!next) return NULL;
        *cursor = (dp_op_cursor){next, 0};
    }
    return cursor->library->ops[cursor->index++];
}

const dp_op *dp_op_at(int index) {
    dp_apply_environment();
    for (const dp_library *each = dp_hooks.built_in_operators; each && index >= 0;
         each = next_library(each)) {
        if (index < each->op_count) return each->ops[index];
        index -= each->op_count;
    }
    return NULL;
}

/* A name without its namespace and its overload. */
static const char *bare_name(const char *name, size_t *length) {
    const char *colons = strstr(name, "::");
    if (colons) name = colons + 2;
    *length = strcspn(name, ".");
    return name;
}

void dp_fail_to_find_op(const char *name) {
    char namesakes[512] = "";
    size_t length, other_length;
    const char *wanted = bare_name(name, &length);
    dp_suggestion suggestion = {.word = name, .length = strlen(name)};
    bool has_namespace = wanted == name; /* or states none */
    dp_op_cursor cursor = {0};
    for (const dp_op *op; (op = dp_next_op(&cursor));) {
        has_namespace |= strncmp(op->name, name, (size_t)(wanted - name)) == 0;
        const char *other = bare_name(op->name, &other_length);
        dp_consider_name(&suggestion, op->name);
        if (length == other_length && strncmp(wanted, other, length) == 0)
            dp_append(namesakes, sizeof namesakes, "%s%s", *namesakes ? ", " : "; there is ",
                      op->name);
    }
    dp_set_error(DP_ERROR_NOT_FOUND, "no operator is named '%.200s'%s", name,
                 *namesakes ? namesakes : dp_suggestion_text(&suggestion).text);
    if (!has_namespace && !suggestion.best)
        dp_set_error(
            DP_ERROR_NOT_FOUND,
            "%s; its namespace is unknown until %.*s_register() is called, or its plugin loaded",
            dp_error_message(), (int)dp_min_i64(wanted - name - 2, 100), name);
}

const dp_op *dp_find(const char *name) {
    if (!name) return DP_FAIL_NULL_IN(__func__, DP_ERROR_ARGUMENT, "name is NULL");
    dp_apply_environment();
    const dp_op *op = dp_op_named(name);
    if (op) return op;
    dp_fail_to_find_op(name);
    dp_trace_error(__func__);
    return NULL;
}

dp_status dp_register_library(dp_library *library) {
    if (library->abi_version != DP_ABI_VERSION)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "operators built for ABI version %d cannot join version %d; rebuild them",
                       library->abi_version, DP_ABI_VERSION);
    DP_LOCKED(DP_LOCK_REGISTRY);
    if (library->serial) return DP_OK;
    for (int i = 0; i < library->op_count; i++) {
        const dp_op *present = dp_op_named(library->ops[i]->name);
        if (present)
            return DP_FAIL(DP_ERROR_ARGUMENT, "%s is defined already, as %s", present->name,
                           present->schema);
    }
    library->registrar = &dp_this_thread;
    __atomic_store_n(&library->serial, dp_next_serial(), __ATOMIC_RELEASE);
    dp_library *last = dp_hooks.built_in_operators;
    while (last != library && last->next) last = last->next;
    if (last != library) __atomic_store_n(&last->next, library, __ATOMIC_RELEASE);
    return DP_OK;
}

void dp_withdraw_libraries(uint64_t mark) {
    for (dp_library *each = dp_hooks.built_in_operators->next; each; each = each->next)
        if (each->serial > mark && each->registrar == &dp_this_thread)
            __atomic_store_n(&each->serial, 0, __ATOMIC_RELEASE);
}

static bool expect_op(const char *caller, const dp_op *op) {
    if (!op) dp_fail_on_null(caller, "op");
    return op != NULL;
}

const char *dp_op_name(const dp_op *op) {
    return expect_op(__func__, op) ? op->name : NULL;
}

const char *dp_op_schema(const dp_op *op) {
    return expect_op(__func__, op) ? op->schema : NULL;
}

const char *dp_op_doc(const dp_op *op) {
    return expect_op(__func__, op) ? op->doc : NULL;
}

int dp_op_result_count(const dp_op *op) {
    return expect_op(__func__, op) ? op->result_count : -1;
}
