/* Finding operators by name. */
#include "core/error.h"
#include "core/lock.h"
#include <libdispatch/kernel/registry.h>
#include <stdlib.h>

/* Generated from ops.yaml. Other libraries follow it, and none is ever taken away. */
extern DP_HIDDEN dp_library dp_ops_library;

static dp_library *next_library(const dp_library *library) {
    return __atomic_load_n(&library->next, __ATOMIC_ACQUIRE);
}

static int compare_names(const void *name, const void *op) {
    return strcmp(name, (*(dp_op *const *)op)->name);
}

static const dp_op *look_up(const char *name) {
    for (const dp_library *each = &dp_ops_library; each; each = next_library(each)) {
        dp_op *const *found =
            bsearch(name, each->ops, (size_t)each->op_count, sizeof(dp_op *), compare_names);
        if (found) return *found;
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

static DP_COLD void fail_to_find(const char *name) {
    char namesakes[512] = "";
    size_t length, other_length;
    const char *wanted = bare_name(name, &length);
    for (const dp_library *each = &dp_ops_library; each; each = next_library(each)) {
        for (int i = 0; i < each->op_count; i++) {
            const char *other = bare_name(each->ops[i]->name, &other_length);
            if (length == other_length && strncmp(wanted, other, length) == 0)
                dp_append(namesakes, sizeof namesakes, "%s%s", *namesakes ? ", " : "; there is ",
                          each->ops[i]->name);
        }
    }
    dp_set_error(DP_ERROR_NOT_FOUND, "no operator is named '%.200s'%s", name, namesakes);
}

const dp_op *dp_find(const char *name) {
    if (!name) return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "%s: name is NULL", __func__);
    const dp_op *op = look_up(name);
    if (!op) fail_to_find(name);
    return op;
}

dp_status dp_register_library(dp_library *library) {
    if (library->abi_version != DP_ABI_VERSION)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "operators built for ABI version %d cannot join version %d; rebuild them",
                       library->abi_version, DP_ABI_VERSION);
    DP_LOCKED(DP_LOCK_REGISTRY);
    dp_library *last = &dp_ops_library;
    while (last != library && last->next) last = last->next;
    if (last == library) return DP_OK;
    for (int i = 0; i < library->op_count; i++)
        if (look_up(library->ops[i]->name))
            return DP_FAIL(DP_ERROR_ARGUMENT, "cannot register %s: %s is defined already",
                           library->name, library->ops[i]->name);
    __atomic_store_n(&last->next, library, __ATOMIC_RELEASE);
    return DP_OK;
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
