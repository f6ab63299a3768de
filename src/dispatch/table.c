/* An operator's kernels are initialised data, so nothing has to run before the first call. That
 * call computes the table, by the rules in slot_for. */
#include "dispatch/table.h"

#include "core/error.h"
#include "core/lock.h"
#include "core/memory.h"
#include "dispatch/trace.h"

const dp_table dp_unresolved_table = {.mask = ~(dp_keys)0};

static dp_registration *fallbacks;
static dp_op *resolved_ops;

static const dp_kernel *newest_among(const dp_registration *registrations, dp_key key) {
    for (const dp_registration *each = registrations; each; each = each->older)
        if (each->kernel.key == key && !each->is_removed) return &each->kernel;
    return NULL;
}

static const dp_kernel *kernel_on(const dp_op *op, dp_key key) {
    const dp_kernel *kernel = newest_among(op->registrations, key);
    for (int i = 0; !kernel && i < op->kernel_count; i++)
        if (op->kernels[i].key == key) kernel = &op->kernels[i];
    return kernel;
}

static const dp_kernel *backend_kernel(const dp_op *op, dp_key key) {
    const dp_kernel *kernel = kernel_on(op, key);
    return kernel ? kernel : kernel_on(op, DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD);
}

static const dp_kernel *slot_for(const dp_op *op, dp_key key) {
    const bool is_backend = DP_KEY_BIT(key) & DP_BACKEND_KEYS;
    const bool is_autograd = DP_KEY_BIT(key) & DP_AUTOGRAD_KEYS;
    const dp_key its_backend = (dp_key)(key - DP_KEY_AUTOGRAD_CPU + DP_KEY_CPU);

    const dp_kernel *kernel = is_backend ? backend_kernel(op, key) : kernel_on(op, key);
    if (!kernel && (is_backend || (is_autograd && !backend_kernel(op, its_backend))))
        kernel = kernel_on(op, DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD);
    if (!kernel && is_autograd) kernel = kernel_on(op, DP_KEY_AUTOGRAD);
    return kernel ? kernel : newest_among(fallbacks, key);
}

static DP_COLD const dp_table *resolve(dp_op *op) {
    DP_LOCKED(DP_LOCK_REGISTRY);
    if (op->table != &dp_unresolved_table) return op->table;
    dp_table *table = dp_alloc_record(sizeof *table);
    if (!table) return NULL;
    for (dp_key key = 0; key < DP_KEY_COUNT; key++) {
        if (!dp_key_name(key)) continue;
        const dp_kernel *kernel = slot_for(op, key);
        if (kernel && !kernel->typed && !kernel->boxed) continue;
        table->mask |= DP_KEY_BIT(key);
        table->slots[key] = kernel;
        if (kernel && kernel->typed && !dp_is_tracing()) table->direct[key] = kernel;
    }
    if (!op->newest_table) {
        op->next_resolved = resolved_ops;
        resolved_ops = op;
    }
    table->previous = op->newest_table;
    op->newest_table = table;
    __atomic_store_n(&op->table, table, __ATOMIC_RELEASE);
    return table;
}

const dp_table *dp_table_of(const dp_op *op) {
    const dp_table *table = __atomic_load_n(&op->table, __ATOMIC_ACQUIRE);
    return DP_LIKELY(table != &dp_unresolved_table) ? table : resolve((dp_op *)op);
}

dp_status dp_fail_without_kernel(const dp_op *op, dp_key key) {
    DP_LOCKED(DP_LOCK_REGISTRY);
    char served[256] = "";
    for (dp_key each = 0; each <= DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD; each++)
        if (kernel_on(op, each))
            dp_append(served, sizeof served, "%s%s", *served ? ", " : "", dp_key_name(each));
    return DP_FAIL(DP_ERROR_UNSUPPORTED, "no kernel for %s; it has kernels for %s",
                   dp_key_name(key), served);
}

dp_registration **dp_registrations_of(dp_op *op) {
    return op ? &op->registrations : &fallbacks;
}

void dp_invalidate(dp_op *op) {
    for (dp_op *each = op ? op : resolved_ops; each; each = op ? NULL : each->next_resolved)
        __atomic_store_n(&each->table, &dp_unresolved_table, __ATOMIC_RELEASE);
}
