#include "yaml/listing.h"

#include "base/suggest.h"
#include "dispatch/schema/schema.h"
#include "dispatch/schema/tokens.h"
#include "yaml/pytorch.h"
#include <string.h>
#include <strings.h>

static dp_status expect_text(const dp_yaml *node) {
    if (node->kind == DP_YAML_TEXT) return DP_OK;
    return DP_FAIL_AT(node->place, "expected text here; quote it if it starts with '[' or '{'");
}

static dp_status expect_identifier(const dp_yaml *node) {
    DP_TRY(expect_text(node));
    const char *text = node->text;
    if (strspn(text, DP_LETTERS) > 0 && !text[strspn(text, DP_LETTERS DP_DIGITS)]) return DP_OK;
    return DP_FAIL_AT(node->place, "expected a C identifier, but found '%.100s'%s", text,
                      strstr(text, "::") ? "; C has no namespaces" : "");
}

static const uint64_t FNV_OFFSET = 0xcbf29ce484222325, FNV_PRIME = 0x100000001b3;

/* FNV-1a, without spaces and commas. The next three mirror codegen's read/fingerprint.py. */
static uint64_t hash_text(uint64_t hash, const char *text) {
    for (; *text; text++)
        if (!strchr(" \t\n\v\f\r,", *text)) hash = (hash ^ (uint8_t)*text) * FNV_PRIME;
    return hash;
}

static uint64_t hash_value(uint64_t hash, const dp_yaml *value) {
    hash = hash_text(hash, value->text);
    for (const dp_yaml_item *item = value->first; item && !item->key; item = item->next)
        hash = hash_text(hash, item->value->text);
    return hash;
}

static uint64_t fingerprint(const dp_yaml_item *field) {
    const uint64_t named = hash_text(FNV_OFFSET, field->key->text);
    if (field->value->kind != DP_YAML_MAPPING) return hash_value(named, field->value);
    uint64_t sum = 0;
    for (const dp_yaml_item *pair = field->value->first; pair; pair = pair->next)
        sum += hash_value(hash_text(named, pair->key->text), pair->value);
    return sum;
}

static dp_status read_func(dp_entry *entry, const dp_yaml_item *field) {
    entry->func = field->value;
    return expect_text(field->value);
}

static dp_status read_doc(dp_entry *entry, const dp_yaml_item *field) {
    entry->doc = field->value->text;
    return expect_text(field->value);
}

/* Whether a line of `dispatch` has keys, and only those of backends that libdispatch lacks. */
static bool is_passed_over(const char *keys) {
    keys += strspn(keys, DP_KEY_SEPARATORS);
    do {
        const size_t length = strcspn(keys, DP_KEY_SEPARATORS);
        if (!dp_is_foreign_key(keys, length)) return false;
        keys += length + strspn(keys + length, DP_KEY_SEPARATORS);
    } while (*keys);
    return true;
}

static dp_status read_dispatch(dp_entry *entry, const dp_yaml_item *field) {
    entry->dispatch = field->value;
    if (field->value->kind != DP_YAML_MAPPING)
        return DP_FAIL_AT(field->value->place, "expected lines such as 'CPU: my_kernel'");
    for (const dp_yaml_item *pair = field->value->first; pair; pair = pair->next) {
        if (is_passed_over(pair->key->text)) continue;
        DP_TRY(expect_identifier(pair->value));
        entry->has_keys = true;
    }
    return DP_OK;
}

static dp_status read_device_check(dp_entry *entry, const dp_yaml_item *field) {
    entry->allows_mixed_devices = strcasecmp(field->value->text, "NoCheck") == 0;
    if (entry->allows_mixed_devices || strcasecmp(field->value->text, "ExactSame") == 0)
        return DP_OK;
    return DP_FAIL_AT(field->value->place, "expected ExactSame or NoCheck");
}

static dp_status read_compiled(dp_entry *entry, const dp_yaml_item *field) {
    entry->fingerprint += fingerprint(field);
    if (strcmp(field->key->text, "derivative") == 0 && strcmp(field->value->text, "none") == 0)
        entry->has_no_derivative = true;
    else if (!entry->compiled) entry->compiled = field->key;
    return DP_OK;
}

static dp_status read_impl(dp_entry *entry, const dp_yaml_item *field) {
    entry->impl = field->value;
    return read_compiled(entry, field);
}

static dp_status refuse_in_entry(DP_UNUSED dp_entry *entry, const dp_yaml_item *field) {
    return DP_FAIL_AT(field->key->place, "'%s' stands alone; start it with '- '", field->key->text);
}

static dp_status refuse_pytorchs_kernels(DP_UNUSED dp_entry *entry, const dp_yaml_item *field) {
    return DP_FAIL_AT(field->key->place,
                      "'%s' stands for kernels that PyTorch generates; in its place, name this "
                      "entry's own kernels under 'dispatch'",
                      field->key->text);
}

/* Those without a reader shape only the C functions, which an operator cannot gain now. */
static const struct {
    const char *name;
    dp_status (*read)(dp_entry *entry, const dp_yaml_item *field);
} fields[] = {
    {"func", read_func},
    {"doc", read_doc},
    {"dispatch", read_dispatch},
    {"device_check", read_device_check},
    {"composite", read_compiled},
    {"pointwise", read_compiled},
    {"rowwise", read_compiled},
    {"replaces", read_compiled},
    {"derivative", read_compiled},
    {"meta", read_compiled},
    {"impl", read_impl},
    {"check", read_compiled},
    {"dtypes", read_compiled},
    {"coefficients", read_compiled},
    {"autogen", read_compiled},
    {"aliases", read_compiled},
    {"autocast", read_compiled},
    {"c_name", NULL},
    {"c_keep", NULL},
    {"internal", NULL},
    {"view", NULL},
    {"structured_delegate", refuse_pytorchs_kernels},
    {"ufunc_inner_loop", refuse_pytorchs_kernels},
    {"namespace", refuse_in_entry},
    {"plugin", refuse_in_entry},
    {"stub", refuse_in_entry},
};

static dp_status read_field(dp_entry *entry, const dp_yaml_item *field) {
    const char *name = field->key->text;
    for (int i = 0; i < DP_COUNT(fields); i++)
        if (strcmp(name, fields[i].name) == 0)
            return fields[i].read ? fields[i].read(entry, field) : DP_OK;
    dp_suggestion suggestion = {.word = name, .length = strlen(name)};
    for (int i = 0; i < DP_COUNT(fields); i++) dp_consider_name(&suggestion, fields[i].name);
    for (const char *const *ignored = dp_ignored_fields; *ignored; ignored++) {
        if (strcmp(name, *ignored) == 0) return DP_OK;
        dp_consider_name(&suggestion, *ignored);
    }
    return DP_FAIL_AT(field->key->place, "unknown field '%.100s'%s", name,
                      dp_suggestion_text(&suggestion).text);
}

/* Of the identifier that the text starts with. */
static uint64_t hash_name(const char *text) {
    uint64_t hash = FNV_OFFSET;
    text += strspn(text, " \t\n");
    for (const char *end = text + strspn(text, DP_LETTERS DP_DIGITS); text < end; text++)
        hash = (hash ^ (uint8_t)*text) * FNV_PRIME;
    return hash;
}

static dp_status read_stub(dp_stub *stub, const dp_yaml *item) {
    const dp_yaml *signature = dp_yaml_find(item, "stub")->value;
    stub->name_hash = hash_name(signature->text);
    for (const dp_yaml_item *field = item->first; field; field = field->next)
        stub->fingerprint += fingerprint(field);
    return expect_text(signature);
}

static dp_status read_item(dp_listing *listing, const dp_yaml *item) {
    if (item->kind != DP_YAML_MAPPING)
        return DP_FAIL_AT(item->place, "expected an entry, which starts with 'func:'");
    if (listing->plugin_count + listing->stub_count + listing->entry_count == DP_MOST_ITEMS)
        return DP_FAIL_AT(item->place, "a file has at most %d entries", DP_MOST_ITEMS);
    const dp_yaml_item *only = item->first && !item->first->next ? item->first : NULL;
    if (only && strcmp(only->key->text, "plugin") == 0) {
        listing->plugins[listing->plugin_count++] = only->value;
        return *only->value->text ? DP_OK
                                  : DP_FAIL_AT(only->value->place, "expected the plugin's path");
    }
    if (only && strcmp(only->key->text, "namespace") == 0) {
        if (*listing->namespace)
            return DP_FAIL_AT(only->value->place, "the namespace is given twice");
        listing->namespace = only->value->text;
        return expect_identifier(only->value);
    }
    if (dp_yaml_find(item, "stub") && !dp_yaml_find(item, "func"))
        return read_stub(&listing->stubs[listing->stub_count++], item);
    dp_entry *entry = &listing->entries[listing->entry_count++];
    for (const dp_yaml_item *field = item->first; field; field = field->next)
        DP_TRY(read_field(entry, field));
    return entry->func ? DP_OK : DP_FAIL_AT(item->place, "the entry has no 'func'");
}

static dp_status find_name(dp_arena *arena, dp_entry *entry, const char *namespace) {
    const char *text = entry->func->text;
    entry->has_schema = !*text || text[strspn(text, DP_LETTERS DP_DIGITS ":.")];
    if (entry->has_schema) {
        int offset;
        dp_definition *parsed = dp_parse_schema(text, namespace, &offset);
        if (!parsed) return dp_place_error(dp_place_within(entry->func, offset));
        entry->name = dp_arena_text(arena, parsed->op.name, strlen(parsed->op.name));
        dp_arena_free(&parsed->arena);
    } else {
        char *name = dp_arena_alloc(arena, strlen(namespace) + sizeof "::" + strlen(text));
        if (name) stpcpy(strstr(text, "::") ? name : stpcpy(stpcpy(name, namespace), "::"), text);
        entry->name = name;
    }
    return dp_status_of(entry->name);
}

/* `impl` is a list, or text with commas, of `function(stub)`. */
static uint64_t fingerprint_of_stubs(const dp_listing *listing, const dp_yaml *impl) {
    enum { MOST_STUBS = 8 }; /* more than there are backends; the fingerprint then cannot match */
    uint64_t sum = 0;
    int count = 0;
    const dp_yaml_item whole = {.value = impl};
    for (const dp_yaml_item *item = impl->first ? impl->first : &whole; item; item = item->next) {
        for (const char *at = item->value->text; (at = strchr(at, '(')) && count++ < MOST_STUBS;) {
            const uint64_t wanted = hash_name(++at);
            for (int i = 0; i < listing->stub_count; i++)
                if (listing->stubs[i].name_hash == wanted) sum += listing->stubs[i].fingerprint;
        }
    }
    return sum;
}

static dp_status read_documents(dp_arena *arena, dp_listing *listing, const dp_yaml *documents) {
    listing->namespace = "";
    for (const dp_yaml_item *each = documents->first; each; each = each->next) {
        const dp_yaml *document = each->value;
        if (document->kind == DP_YAML_MAPPING || *document->text)
            return DP_FAIL_AT(document->place,
                              "the file must be a list of entries, each starting with '- func:'");
        for (const dp_yaml_item *item = document->first; item; item = item->next)
            DP_TRY(read_item(listing, item->value));
    }
    for (int i = 0; i < listing->entry_count; i++)
        DP_TRY(find_name(arena, &listing->entries[i], listing->namespace));
    for (dp_entry *each = listing->entries; each < listing->entries + listing->entry_count; each++)
        if (each->impl) each->fingerprint += fingerprint_of_stubs(listing, each->impl);
    return DP_OK;
}

const dp_listing *dp_read_listing(dp_arena *arena, const char *path) {
    const dp_yaml *documents = dp_read_yaml(arena, path);
    dp_listing *listing = documents ? dp_arena_alloc(arena, sizeof *listing) : NULL;
    return listing && read_documents(arena, listing, documents) == DP_OK ? listing : NULL;
}
