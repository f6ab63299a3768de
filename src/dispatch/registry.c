/* Adding and removing kernels. */
#include "dispatch/registry.h"

#include "base/error.h"
#include "base/host_memory.h"
#include "base/lock.h"
#include "dispatch/library.h"
#include "dispatch/retire.h"
#include "dispatch/table.h"

static dp_registration *latest;

uint64_t dp_next_serial(void) {
    static uint64_t serial;
    return __atomic_add_fetch(&serial, 1, __ATOMIC_RELAXED);
}

dp_status dp_register_bodies(int abi_version, const dp_body *bodies, int count) {
    if (abi_version != DP_ABI_VERSION)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "kernels built for ABI version %d cannot join version %d; rebuild them",
                       abi_version, DP_ABI_VERSION);
    for (int i = 0; i < count; i++)
        if (!dp_op_named(bodies[i].op_name))
            return DP_FAIL(DP_ERROR_NOT_FOUND, "it has a kernel for %s, which this library lacks",
                           bodies[i].op_name);
    DP_LOCKED(DP_LOCK_REGISTRY);
    if (count < 1 || dp_built_in_kernel(dp_op_named(bodies->op_name), bodies->key)) return DP_OK;
    dp_registration *added = dp_alloc_record((size_t)count * sizeof *added);
    DP_TRY(dp_status_of(added));

    for (int i = 0; i < count; i++) {
        dp_op *op = (dp_op *)dp_op_named(bodies[i].op_name);
        added[i].op = op;
        added[i].kernel = (dp_kernel){.name = bodies[i].name,
                                      .key = bodies[i].key,
                                      .typed = bodies[i].is_plain ? op->plain_glue : op->glue,
                                      .body = bodies[i].function};
        /* As the oldest: a backend that loads late must not cover the host's overrides. */
        dp_registration **link = dp_registrations_of(op, bodies[i].key);
        while (*link) link = &(*link)->older;
        __atomic_store_n(link, &added[i], __ATOMIC_RELEASE);
        dp_invalidate(op);
    }
    return DP_OK;
}

static dp_registration *add(dp_op *op, dp_kernel kernel) {
    if (!dp_key_name(kernel.key) || (!op && kernel.key >= DP_KEY_COUNT))
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "%d is not a key that it can take", (int)kernel.key);
    if (!dp_is_callable(&kernel) && (op || DP_KEY_BIT(kernel.key) & DP_BACKEND_KEYS))
        return DP_FAIL_NULL(DP_ERROR_ARGUMENT, "the kernel for %s is NULL",
                            dp_key_name(kernel.key));
    if (kernel.typed && !op->unbox)
        return DP_FAIL_NULL(DP_ERROR_UNSUPPORTED,
                            "%s was defined at run time, so its kernels must be boxed", op->name);
    if (!kernel.name) kernel.name = "unnamed";

    const size_t name_size = strlen(kernel.name) + 1;
    dp_registration *added = dp_alloc_record(sizeof *added + name_size);
    if (!added) return NULL;
    kernel.name = memcpy(added + 1, kernel.name, name_size);
    kernel.precedence = op ? DP_PRECEDENCE_OWN : DP_PRECEDENCE_FALLBACK;
    DP_LOCKED(DP_LOCK_REGISTRY);
    kernel.serial = dp_next_serial();
    dp_registration **newest = dp_registrations_of(op, kernel.key);
    *added = (dp_registration){kernel, op, *newest, latest, &dp_this_thread};
    latest = added;
    __atomic_store_n(newest, added, __ATOMIC_RELEASE);
    dp_invalidate(op);
    return added;
}

static dp_registration *add_to(const char *caller, const dp_op *op, dp_kernel kernel) {
    if (op) return dp_result_from(caller, add((dp_op *)op, kernel));
    dp_fail_on_null(caller, "op");
    return NULL;
}

dp_registration *dp_register_boxed(const dp_op *op, dp_key key, const char *name,
                                   dp_boxed_kernel *kernel, void *user) {
    return add_to(__func__, op,
                  (dp_kernel){.name = name, .key = key, .boxed = kernel, .user = user});
}

dp_registration *dp_register_typed(const dp_op *op, dp_key key, const char *name,
                                   dp_function *kernel, void *user) {
    return add_to(__func__, op,
                  (dp_kernel){.name = name, .key = key, .typed = kernel, .user = user});
}

dp_registration *dp_register_fallback(dp_key key, const char *name, dp_boxed_kernel *kernel,
                                      void *user) {
    return dp_result_from(
        __func__, add(NULL, (dp_kernel){.name = name, .key = key, .boxed = kernel, .user = user}));
}

/* Removes the registration that `place` points to. The registration keeps its link to the older
 * registrations, for a reader that has reached it. */
static void withdraw(dp_registration **place) {
    dp_registration *registration = *place;
    *place = registration->previous;
    dp_registration **link = dp_registrations_of(registration->op, registration->kernel.key);
    while (*link != registration) link = &(*link)->older;
    __atomic_store_n(link, registration->older, __ATOMIC_RELEASE);
    dp_invalidate(registration->op);
    dp_retire_registration(registration);
}

void dp_unregister(dp_registration *registration) {
    if (!registration) return;
    DP_LOCKED(DP_LOCK_REGISTRY);
    dp_registration **place = &latest;
    while (*place && *place != registration) place = &(*place)->previous;
    if (*place) withdraw(place);
}

void dp_roll_back(uint64_t mark) {
    DP_LOCKED(DP_LOCK_REGISTRY);
    for (dp_registration **place = &latest, *each; (each = *place) && each->kernel.serial > mark;) {
        const bool is_fallthrough_of_mode =
            !dp_is_callable(&each->kernel) && each->kernel.key >= DP_KEY_FIRST_USER_MODE;
        if (each->registrar == &dp_this_thread && !is_fallthrough_of_mode) withdraw(place);
        else place = &each->previous;
    }
    dp_withdraw_libraries(mark);
}
