#include "yaml/route.h"

#include "base/host_memory.h"
#include "base/suggest.h"
#include "dispatch/enter.h"
#include "dispatch/keys.h"
#include "dispatch/library.h"
#include "dispatch/plugin.h"
#include "dispatch/retire.h"
#include "dispatch/table.h"
#include <stdlib.h>
#include <string.h>

static bool same_types(const dp_parameter *a, const dp_parameter *b, int count) {
    for (int i = 0; i < count; i++)
        if (strcmp(a[i].type, b[i].type) != 0) return false;
    return true;
}

static bool same_signature(const dp_op *a, const dp_op *b) {
    return a->argument_count == b->argument_count && a->result_count == b->result_count &&
           same_types(a->arguments, b->arguments, a->argument_count) &&
           same_types(a->results, b->results, a->result_count);
}

static bool is_composite(dp_key key) {
    return key == DP_KEY_COMPOSITE_EXPLICIT_AUTOGRAD || key == DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD;
}

static bool is_backend(dp_key key) {
    return dp_key_is_in(key, DP_BACKEND_KEYS);
}

/* A kernel for a backend could not read another's tensors. One above the backends passes the call
 * on to its own operator, and so can serve no other. */
static bool can_serve(const dp_route *route, const dp_op *owner, dp_key its_key) {
    if (!same_signature(owner, route->op)) return false;
    if (its_key == route->key)
        return owner == route->op || is_backend(its_key) || is_composite(its_key);
    return is_composite(its_key) && is_backend(route->key);
}

static bool find_in(dp_route *route, const dp_op *owner) {
    for (const dp_kernel *each = owner->kernels; each < owner->kernels + owner->kernel_count;
         each++) {
        if (strcmp(each->name, route->name) != 0 || !can_serve(route, owner, each->key)) continue;
        if (route->owner != owner || each->key == route->key) route->owner_key = each->key;
        route->owner = owner;
    }
    return route->owner;
}

static DP_COLD dp_status fail_to_find(const dp_route *route) {
    dp_suggestion suggestion = {.word = route->name, .length = strlen(route->name)};
    dp_op_cursor cursor = {0};
    for (const dp_op *op; (op = dp_next_op(&cursor));) {
        for (const dp_kernel *each = op->kernels; each < op->kernels + op->kernel_count; each++) {
            if (strcmp(each->name, route->name) == 0)
                return DP_FAIL(DP_ERROR_FILE, "%s cannot serve %s of %s: it is the %s kernel of %s",
                               route->name, dp_key_name(route->key), route->op->schema,
                               dp_key_name(each->key), op->schema);
            dp_consider_name(&suggestion, each->name);
        }
    }
    return DP_FAIL(DP_ERROR_FILE,
                   "no operator has a kernel named '%.100s', and no plugin exports one%s",
                   route->name, dp_suggestion_text(&suggestion).text);
}

dp_status dp_find_route(dp_route *route) {
    if (find_in(route, route->op)) return DP_OK;
    route->boxed = dp_plugin_kernel(route->name);
    if (route->boxed) return DP_OK;

    /* As with plugins, the newest has the name. So no later built-in kernel changes a file's sense.
     */
    dp_op_cursor cursor = {0};
    for (const dp_op *op; (op = dp_next_op(&cursor));) find_in(route, op);
    return route->owner ? DP_OK : fail_to_find(route);
}

/* It looks at each call, since the CUDA backend's kernels arrive only with the first CUDA tensor.
 */
static dp_status forward(DP_UNUSED const dp_op *op, dp_context context, const dp_value *arguments,
                         dp_value *results) {
    const dp_route *route = context.kernel->user;
    const dp_kernel *kernel = dp_built_in_kernel(route->owner, route->owner_key);
    if (!kernel)
        return DP_FAIL(DP_ERROR_UNSUPPORTED, "its kernel %s was left out of the build",
                       context.kernel->name);
    return dp_enter_kernel(route->owner, (dp_context){kernel, context.keys}, arguments, results);
}

static bool is_in_force(const dp_route *route) {
    DP_READING_KERNELS;
    const dp_kernel *newest = dp_newest_kernel(route->op, route->key);
    if (!newest || !newest->serial)
        return route->owner == route->op && route->owner_key == route->key;
    if (newest->boxed != forward) return route->boxed && newest->boxed == route->boxed;
    const dp_route *older = newest->user;
    return older->owner == route->owner && older->owner_key == route->owner_key;
}

dp_status dp_apply_route(const dp_route *route) {
    if (is_in_force(route)) return DP_OK;
    if (route->boxed)
        return dp_status_of(
            dp_register_boxed(route->op, route->key, route->name, route->boxed, NULL));
    dp_route *kept = dp_alloc_record(sizeof *kept);
    DP_TRY(dp_status_of(kept));
    *kept = (dp_route){.owner = route->owner, .owner_key = route->owner_key};
    if (dp_register_boxed(route->op, route->key, route->name, forward, kept)) return DP_OK;
    free(kept);
    return dp_error_code();
}
