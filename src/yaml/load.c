/* dp_load_ops. It reads the whole file before it runs a plugin, and finds every kernel before it
 * reroutes a key, so that a fault in the file is seldom seen by another thread, and never stays. */
#include "base/error.h"
#include "base/lock.h"
#include "base/suggest.h"
#include "dispatch/keys.h"
#include "dispatch/library.h"
#include "dispatch/plugin.h"
#include "dispatch/registry.h"
#include "dispatch/schema/schema.h"
#include "dispatch/startup.h"
#include "yaml/listing.h"
#include "yaml/pytorch.h"
#include "yaml/released.h"
#include "yaml/route.h"
#include <libdispatch/internal/autograd.h>
#include <libdispatch/internal/table.h>
#include <libdispatch/kernel/node.h>

typedef struct loader {
    dp_arena *arena;
    const dp_listing *listing;
    dp_route *routes;                /* the latest first */
    const dp_op *ops[DP_MOST_ITEMS]; /* of each entry */
} loader;

/* A relative path starts at the file's folder, so the file means the same from anywhere. */
static dp_status start_plugin(dp_arena *arena, const dp_yaml *named) {
    const char *file = named->place.path, *slash = strrchr(file, '/');
    char *path = dp_arena_alloc(arena, strlen(file) + sizeof "./" + strlen(named->text));
    DP_TRY(dp_status_of(path));
    char *end = path;
    if (*named->text != '/')
        end = slash ? mempcpy(path, file, (size_t)(slash + 1 - file)) : stpcpy(path, "./");
    stpcpy(end, named->text);
    return dp_start_plugin(path) ? DP_OK : dp_place_error(named->place);
}

/* A name with no namespace is an extension's operator, or else a built-in one. In that order, no
 * operator that a later release adds can change what a file means. */
static dp_status find_unqualified(const dp_entry *entry, const dp_op **found) {
    *found = NULL;
    dp_op_cursor cursor = {0};
    for (const dp_op *op; (op = dp_next_op(&cursor));) {
        if (strcmp(strstr(op->name, "::"), entry->name) != 0) continue;
        if (*found && !dp_is_built_in_name((*found)->name))
            return DP_FAIL_AT(entry->func->place, "this may be %s or %s; state the namespace",
                              (*found)->name, op->name);
        *found = op;
    }
    return DP_OK;
}

static dp_definition *parse(const dp_entry *entry, const char *full_name, dp_arena *arena) {
    const char *namespace = dp_arena_text(arena, full_name, strcspn(full_name, ":"));
    int offset;
    return namespace ? dp_parse_schema(entry->func->text, namespace, &offset) : NULL;
}

/* An entry for an operator that exists may reroute it, and otherwise has to agree with it. */
static dp_status check_agrees(const dp_entry *entry, const dp_op *op, dp_arena *arena) {
    if (entry->has_schema) {
        dp_definition *parsed = parse(entry, op->name, arena);
        DP_TRY(dp_status_of(parsed));
        const bool is_same = strcmp(parsed->op.schema, op->schema) == 0;
        dp_arena_free(&parsed->arena);
        if (!is_same)
            return DP_FAIL_AT(entry->func->place, "%s is defined already, as %s", op->name,
                              op->schema);
    }
    if (entry->fingerprint && entry->fingerprint != op->fingerprint &&
        !(dp_is_built_in_name(op->name) && dp_is_released_entry(entry)))
        return DP_FAIL_AT((entry->compiled ? entry->compiled : entry->func)->place,
                          "this entry is not the one that %s was compiled from; rebuild it, or "
                          "keep just 'func' and 'dispatch'",
                          op->name);
    if (entry->allows_mixed_devices && op->devices != DP_MIXED_DEVICES)
        return DP_FAIL_AT(entry->func->place, "%s is defined already, with a device check",
                          op->name);
    return DP_OK;
}

static dp_status check_can_define(const dp_entry *entry) {
    const bool has_namespace = *entry->name != ':';
    if (!entry->has_schema) {
        dp_fail_to_find_op(has_namespace ? entry->name : entry->func->text);
        return dp_place_error(entry->func->place);
    }
    if (entry->compiled)
        return DP_FAIL_AT(entry->compiled->place,
                          "'%s' has to be compiled: build this entry into a MODULE library with "
                          "dispatch_add_ops(), and name that with '- plugin:'",
                          entry->compiled->text);
    if (entry->dispatch && entry->dispatch->first && !entry->has_keys)
        return DP_FAIL_AT(entry->dispatch->place,
                          "libdispatch has none of these keys; add a line such as "
                          "'CPU: my_kernel', or write 'dispatch: {}'");
    if (has_namespace) return DP_OK;
    return DP_FAIL_AT(
        entry->func->place,
        "a new operator needs a namespace; write 'my%.100s', or add '- namespace: my'",
        entry->name);
}

static const dp_op *define(const dp_entry *entry, dp_arena *arena) {
    dp_definition *made =
        check_can_define(entry) == DP_OK ? parse(entry, entry->name, arena) : NULL;
    if (!made) return NULL;
    if (entry->doc) made->op.doc = dp_arena_text(&made->arena, entry->doc, strlen(entry->doc));
    const char *path = entry->func->place.path, *slash = strrchr(path, '/');
    const char *file = slash ? slash + 1 : path;
    made->library.name = dp_arena_text(&made->arena, file, strlen(file));
    made->library.lines = &made->line;
    made->line = entry->func->place.line + 1;
    if (!made->op.doc || !made->library.name) {
        dp_arena_free(&made->arena);
        return NULL;
    }
    made->op.fingerprint = entry->fingerprint;
    if (entry->allows_mixed_devices) made->op.devices = DP_MIXED_DEVICES;
    made->op.is_constant = entry->has_no_derivative;
    if (entry->has_no_derivative && made->autograd.precedence == DP_PRECEDENCE_NOT_IMPLEMENTED)
        made->autograd =
            (dp_kernel){.name = "constant", .key = DP_KEY_AUTOGRAD, .boxed = dp_autograd_none};
    if (dp_register_definition(made) == DP_OK) return &made->op;
    dp_place_error(entry->func->place);
    return NULL;
}

static dp_status resolve_route(loader *file, const dp_op *op, dp_key key, const char *name) {
    dp_route *route = dp_arena_alloc(file->arena, sizeof *route);
    DP_TRY(dp_status_of(route));
    *route = (dp_route){.op = op, .key = key, .name = name, .next = file->routes};
    file->routes = route;
    return dp_find_route(route);
}

static DP_COLD dp_status fail_on_key(dp_place place, const char *word, size_t length) {
    dp_suggestion suggestion = {.word = word, .length = length};
    for (dp_key key = 0; key <= DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD; key++)
        dp_consider_name(&suggestion, dp_key_name(key));
    return DP_FAIL_AT(place, "unknown dispatch key '%.*s'%s", (int)dp_min_i64((int64_t)length, 100),
                      word, dp_suggestion_text(&suggestion).text);
}

static dp_status resolve_key(loader *file, const dp_op *op, const dp_yaml_item *line,
                             const char *word, size_t length) {
    const dp_place place = dp_place_within(line->key, (int)(word - line->key->text));
    dp_key key;
    if (!dp_find_key_or_synonym(word, length, &key))
        return dp_is_foreign_key(word, length) ? DP_OK : fail_on_key(place, word, length);
    for (const dp_route *each = file->routes; each && each->op == op; each = each->next)
        if (each->key == key) return DP_FAIL_AT(place, "%s has a kernel already", dp_key_name(key));
    if (resolve_route(file, op, key, line->value->text) == DP_OK) return DP_OK;
    return dp_place_error(line->value->place);
}

/* One line of `dispatch`, whose keys may be joined by commas. */
static dp_status resolve_line(loader *file, const dp_op *op, const dp_yaml_item *line) {
    const char *word = line->key->text + strspn(line->key->text, DP_KEY_SEPARATORS);
    do {
        const size_t length = strcspn(word, DP_KEY_SEPARATORS);
        DP_TRY(resolve_key(file, op, line, word, length));
        word += length + strspn(word + length, DP_KEY_SEPARATORS);
    } while (*word);
    return DP_OK;
}

/* With no `dispatch`, an operator is a composite whose kernel has its name. A file with no plugins
 * has no such kernel to give, and leaves that to the host. */
static dp_status resolve_composite(loader *file, const dp_entry *entry, const dp_op *op) {
    if (file->listing->plugin_count == 0) return DP_OK;
    const char *bare = strstr(op->name, "::") + 2;
    const char *name = dp_arena_text(file->arena, bare, strcspn(bare, "."));
    DP_TRY(dp_status_of(name));
    if (dp_plugin_kernel(name))
        return resolve_route(file, op, DP_KEY_COMPOSITE_IMPLICIT_AUTOGRAD, name);
    return DP_FAIL_AT(entry->func->place,
                      "no plugin exports a kernel named '%.100s'; for an operator with no kernels "
                      "yet, write 'dispatch: {}'",
                      name);
}

static dp_status resolve_entry(loader *file, int index) {
    const dp_entry *entry = &file->listing->entries[index];
    const dp_op *op = dp_op_named(entry->name);
    if (*entry->name == ':') DP_TRY(find_unqualified(entry, &op));
    for (int other = 0; op && other < index; other++)
        if (file->ops[other] == op)
            return DP_FAIL_AT(entry->func->place, "%s has an entry already, on line %d", op->name,
                              file->listing->entries[other].func->place.line + 1);
    if (!op && dp_is_unchanged_internal_entry(entry)) return DP_OK;
    const bool is_new = !op;
    if (is_new) op = define(entry, file->arena);
    else DP_TRY(check_agrees(entry, op, file->arena));
    if (!op) return dp_error_code();
    file->ops[index] = op;
    if (!entry->dispatch) return is_new ? resolve_composite(file, entry, op) : DP_OK;
    for (const dp_yaml_item *line = entry->dispatch->first; line; line = line->next)
        DP_TRY(resolve_line(file, op, line));
    return DP_OK;
}

static dp_status apply(loader *file) {
    for (int i = 0; i < file->listing->plugin_count; i++)
        DP_TRY(start_plugin(file->arena, file->listing->plugins[i]));
    for (int i = 0; i < file->listing->entry_count; i++) DP_TRY(resolve_entry(file, i));
    for (const dp_route *each = file->routes; each; each = each->next) DP_TRY(dp_apply_route(each));
    return DP_OK;
}

static dp_status load(const char *path) {
    DP_ARENA(arena);
    const dp_listing *listing = dp_read_listing(&arena, path);
    loader *file = listing ? dp_arena_alloc(&arena, sizeof *file) : NULL;
    DP_TRY(dp_status_of(file));
    file->arena = &arena;
    file->listing = listing;

    dp_apply_environment(); /* first, so that a failure here does not undo it */
    DP_LOCKED(DP_LOCK_PLUGINS);
    const uint64_t mark = dp_next_serial();
    const dp_status status = apply(file);
    if (status != DP_OK) dp_undo_loading(mark);
    return status;
}

dp_status dp_load_ops(const char *path) {
    if (!path || !*path)
        return dp_fail_in(__func__, DP_ERROR_ARGUMENT, "path is %s", path ? "empty" : "NULL");
    return load(path) == DP_OK ? DP_OK : dp_trace_error(__func__);
}
