/* Adding and removing kernels. */
#include "core/error.h"
#include "core/lock.h"
#include "core/memory.h"
#include "dispatch/table.h"

static bool is_registered(const dp_body *body) {
    const dp_op *op = dp_find(body->op_name);
    for (const dp_registration *each = op->registrations; each; each = each->older)
        if (each->kernel.body == body->function && each->kernel.key == body->key) return true;
    return false;
}

dp_status dp_register_bodies(int abi_version, const dp_body *bodies, int count) {
    if (abi_version != DP_ABI_VERSION)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "kernels built for ABI version %d cannot join version %d; rebuild them",
                       abi_version, DP_ABI_VERSION);
    for (int i = 0; i < count; i++) DP_TRY(dp_status_of(dp_find(bodies[i].op_name)));
    DP_LOCKED(DP_LOCK_REGISTRY);
    if (count < 1 || is_registered(bodies)) return DP_OK;
    dp_registration *added = dp_alloc_record((size_t)count * sizeof *added);
    DP_TRY(dp_status_of(added));

    for (int i = 0; i < count; i++) {
        dp_op *op = (dp_op *)dp_find(bodies[i].op_name);
        added[i].op = op;
        added[i].kernel = (dp_kernel){.name = bodies[i].name,
                                      .key = bodies[i].key,
                                      .typed = bodies[i].is_plain ? op->plain_glue : op->glue,
                                      .body = bodies[i].function};
        /* As the oldest: a backend that loads late must not cover the host's overrides. */
        dp_registration **link = dp_registrations_of(op);
        while (*link) link = &(*link)->older;
        *link = &added[i];
        dp_invalidate(op);
    }
    return DP_OK;
}

static dp_registration *add(dp_op *op, dp_key key, const char *name, dp_boxed_kernel *kernel,
                            void *user) {
    if (!dp_key_name(key) || (!op && key >= DP_KEY_COUNT))
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "%d is not a key that it can take", (int)key);
    if (!kernel && (op || DP_KEY_BIT(key) & DP_BACKEND_KEYS))
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "the kernel for %s is NULL", dp_key_name(key));
    if (!name) name = "unnamed";

    const size_t name_size = strlen(name) + 1;
    dp_registration *added = dp_alloc_record(sizeof *added + name_size);
    if (!added) return NULL;
    added->op = op;
    added->kernel = (dp_kernel){
        .name = memcpy(added + 1, name, name_size), .key = key, .boxed = kernel, .user = user};
    DP_LOCKED(DP_LOCK_REGISTRY);
    added->older = *dp_registrations_of(op);
    *dp_registrations_of(op) = added;
    dp_invalidate(op);
    return added;
}

dp_registration *dp_register_boxed(const dp_op *op, dp_key key, const char *name,
                                   dp_boxed_kernel *kernel, void *user) {
    if (op) return dp_result_from(__func__, add((dp_op *)op, key, name, kernel, user));
    dp_fail_on_null(__func__, "op");
    return NULL;
}

dp_registration *dp_register_fallback(dp_key key, const char *name, dp_boxed_kernel *kernel,
                                      void *user) {
    return dp_result_from(__func__, add(NULL, key, name, kernel, user));
}

void dp_unregister(dp_registration *registration) {
    if (!registration) return;
    DP_LOCKED(DP_LOCK_REGISTRY);
    registration->is_removed = true;
    dp_invalidate(registration->op);
}
