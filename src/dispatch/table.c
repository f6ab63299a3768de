/* An operator's kernels are initialised data, so nothing has to run before the first call. That
 * call computes the table, by the rules in slot_for. */
#include "dispatch/table.h"

#include "base/error.h"
#include "base/hooks.h"
#include "base/host_memory.h"
#include "base/lock.h"
#include "dispatch/fallbacks.h"
#include "dispatch/retire.h"
#include "dispatch/startup.h"
#include <libdispatch/kernel/inspect.h>

const dp_table dp_unresolved_table = {.mask = ~(dp_keys)0};

static dp_registration *fallbacks[DP_KEY_COUNT];
static dp_op *resolved_ops;

/* Limits on serial numbers: one that every kernel is below, and one that only the built-in are. */
#define ANY_AGE UINT64_MAX
#define BUILT_IN 1

static const dp_kernel *newest_among(dp_registration *const *link, dp_key key, uint64_t before) {
    for (const dp_registration *each; (each = __atomic_load_n(link, __ATOMIC_ACQUIRE));
         link = &each->older)
        if (each->kernel.key == key && each->kernel.serial < before) return &each->kernel;
    return NULL;
}

static const dp_kernel *kernel_on(const dp_op *op, dp_key key, uint64_t before) {
    const dp_kernel *kernel = newest_among(&op->registrations, key, before);
    for (int i = 0; !kernel && i < op->kernel_count && before > 0; i++)
        if (op->kernels[i].key == key && dp_is_callable(&op->kernels[i])) kernel = &op->kernels[i];
    return kernel;
}

const dp_kernel *dp_newest_kernel(const dp_op *op, dp_key key) {
    return kernel_on(op, key, ANY_AGE);
}

const dp_kernel *dp_built_in_kernel(const dp_op *op, dp_key key) {
    DP_READING_KERNELS;
    return kernel_on(op, key, BUILT_IN);
}

/* The first of ATen's rules that gives a kernel. With `skipped`, the search starts after it. */
static const dp_kernel *slot_for(const dp_op *op, dp_key key, const dp_kernel *skipped) {
    const bool is_backend = DP_KEY_BIT(key) & DP_BACKEND_KEYS;
    const bool is_autograd = DP_KEY_BIT(key) & DP_AUTOGRAD_KEYS;
    const bool has_backend_kernel =
        is_autograd && (kernel_on(op, (dp_key)(key - DP_KEY_AUTOGRAD_CPU + DP_KEY_CPU), ANY_AGE) ||
                        kernel_on(op, DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD, ANY_AGE));
    const struct {
        dp_key key;
        bool applies;
        dp_precedence precedence;
    } rules[] = {
        {key, true, DP_PRECEDENCE_OWN},
        {DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD, is_backend, DP_PRECEDENCE_OWN},
        {DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD, is_backend || (is_autograd && !has_backend_kernel),
         DP_PRECEDENCE_OWN},
        {DP_KEY_AUTOGRAD, is_autograd, DP_PRECEDENCE_OWN},
        {key, true, DP_PRECEDENCE_FALLBACK},
        {DP_KEY_AUTOGRAD, is_autograd, DP_PRECEDENCE_NOT_IMPLEMENTED},
    };
    for (int i = 0; i < DP_COUNT(rules); i++) {
        if (skipped && (skipped->key != rules[i].key || skipped->precedence != rules[i].precedence))
            continue;
        const uint64_t limit =
            rules[i].precedence == DP_PRECEDENCE_NOT_IMPLEMENTED ? BUILT_IN : ANY_AGE;
        const uint64_t before = skipped ? skipped->serial : limit;
        skipped = NULL;
        if (!rules[i].applies) continue;
        const dp_kernel *kernel = rules[i].precedence == DP_PRECEDENCE_FALLBACK
                                      ? newest_among(&fallbacks[key], key, before)
                                      : kernel_on(op, rules[i].key, before);
        if (kernel && kernel->precedence == rules[i].precedence) return kernel;
    }
    return dp_built_in_fallback(op, key);
}

const dp_kernel *dp_slot_beneath(const dp_op *op, dp_key key, const dp_kernel *kernel) {
    return slot_for(op, key, kernel);
}

const dp_kernel *dp_find_kernel(const dp_op *op, dp_key key, const dp_kernel *above) {
    static const dp_kernel passing = {.name = "fallthrough", .precedence = DP_PRECEDENCE_FALLBACK};
    if (!op || (unsigned)key >= DP_KEY_COUNT || !dp_key_name(key) || above == &passing) return NULL;
    /* Each call carries a check's key, so even a kernel of the host's there waits for the check. */
    if (DP_KEY_BIT(key) & DP_CHECK_KEYS && !dp_hooks.debug_fallback(key))
        return above ? NULL : &passing;
    if (above && above == dp_built_in_fallback(op, key)) return NULL;
    return slot_for(op, key, above);
}

const dp_kernel *dp_kernel_in_slot(const dp_op *op, dp_key key, const dp_kernel *above) {
    DP_READING_KERNELS;
    return dp_find_kernel(op, key, above);
}

bool dp_runs_implicit_composite(const dp_op *op, dp_keys keys) {
    DP_READING_KERNELS;
    const dp_kernel *kernel = slot_for(op, dp_highest_key(keys & DP_BACKEND_KEYS), NULL);
    return kernel && kernel->key == DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD;
}

static void fill(dp_table *table, const dp_op *op) {
    table->mask = DP_RELEASED_KEY;
    for (dp_key key = 0; key < DP_KEY_COUNT; key++) {
        const dp_kernel *kernel = dp_find_kernel(op, key, NULL);
        if (!dp_key_name(key) || (kernel && !dp_is_callable(kernel))) continue; /* falls through */
        table->mask |= DP_KEY_BIT(key);
        if (!kernel || kernel->serial) continue;
        table->slots[key] = kernel;
        if (op->observer) continue;
        /* Only a generated kernel does for itself what dp_enter_kernel does for the others. */
        if (kernel->typed && !dp_is_watching(DP_WATCH_CALLS)) table->direct[key] = kernel;
    }
}

/* Tables are never freed, so kernels and tools that come and go must not make more and more. */
static const dp_table *publish(dp_op *op, const dp_table *wanted) {
    dp_table *table;
    for (table = op->newest_table; table; table = table->previous)
        if (table->mask == wanted->mask && memcmp(table, wanted, offsetof(dp_table, previous)) == 0)
            return table;
    if (!(table = dp_alloc_record(sizeof *table))) return NULL;
    if (!op->newest_table) {
        op->next_resolved = resolved_ops;
        resolved_ops = op;
    }
    *table = *wanted;
    table->previous = op->newest_table;
    return op->newest_table = table;
}

static DP_COLD const dp_table *resolve(dp_op *op) {
    dp_apply_environment();
    DP_LOCKED(DP_LOCK_REGISTRY);
    if (op->table != &dp_unresolved_table) return op->table;
    dp_table wanted = {0};
    fill(&wanted, op);
    const dp_table *table = publish(op, &wanted);
    if (table) __atomic_store_n(&op->table, table, __ATOMIC_RELEASE);
    return table;
}

const dp_table *dp_table_of(const dp_op *op) {
    const dp_table *table = __atomic_load_n(&op->table, __ATOMIC_ACQUIRE);
    return DP_LIKELY(table != &dp_unresolved_table) ? table : resolve((dp_op *)op);
}

dp_status dp_fail_without_kernel(const dp_op *op, dp_key key) {
    DP_READING_KERNELS;
    char served[256] = "";
    for (dp_key each = 0; each <= DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD; each++) {
        const dp_kernel *kernel = kernel_on(op, each, ANY_AGE);
        if (kernel && kernel->precedence == DP_PRECEDENCE_OWN)
            dp_append(served, sizeof served, "%s%s", *served ? ", " : "", dp_key_name(each));
    }
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "no kernel for %s; it has %s%s", dp_key_name(key),
                   *served ? "kernels for " : "none at all", served);
}

dp_registration **dp_registrations_of(dp_op *op, dp_key key) {
    return op ? &op->registrations : &fallbacks[key];
}

void dp_invalidate(dp_op *op) {
    for (dp_op *each = op ? op : resolved_ops; each; each = op ? NULL : each->next_resolved)
        __atomic_store_n(&each->table, &dp_unresolved_table, __ATOMIC_RELEASE);
}

void dp_watch(unsigned mask, unsigned tools) {
    DP_LOCKED(DP_LOCK_REGISTRY);
    const unsigned before = __atomic_load_n(&dp_watching, __ATOMIC_RELAXED);
    const unsigned after = (before & ~mask) | (tools & mask);
    __atomic_store_n(&dp_watching, after, __ATOMIC_SEQ_CST);
    if ((before ^ after) & DP_WATCH_CALLS) dp_invalidate(NULL);
}
