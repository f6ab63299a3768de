/* The tree is built from libyaml's events, and not by its loader, so that limits apply as it reads.
 */
#include "yaml/document.h"

#include "base/error.h"
#include <errno.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <yaml.h>

enum {
    MOST_BYTES = 8 << 20,
    MOST_DEPTH = 16,
    MOST_KEYS = 64,
    MOST_EXPANDED = 32 << 20, /* bytes, with aliases written out */
    NODE_COST = 32,           /* what a node adds to that, beside its text */
};

typedef struct anchor {
    const char *name;
    const dp_yaml *node;
    size_t size;
} anchor;

/* A collection whose end has yet to come. */
typedef struct open_node {
    dp_yaml *node;
    dp_yaml_item **end;
    const dp_yaml *key;  /* that waits for its value */
    const dp_yaml *base; /* what `<<` gave */
    const char *anchor_name;
    size_t size_before;
} open_node;

typedef struct builder {
    dp_arena *arena;
    const char *path, *source;
    void *anchors; /* a tree, for tsearch */
    size_t size;
    int depth;
    open_node open[1 + MOST_DEPTH]; /* the first is the list of documents */
} builder;

dp_status dp_place_error(dp_place place) {
    const dp_status code = dp_error_code() == DP_ERROR_MEMORY ? DP_ERROR_MEMORY : DP_ERROR_FILE;
    return DP_FAIL(code, "%s:%d:%d: %s", place.path, place.line + 1, place.column + 1,
                   dp_error_message());
}

void dp_set_error_at(dp_place place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    dp_set_error_v(DP_ERROR_FILE, format, arguments);
    va_end(arguments);
    dp_place_error(place);
}

dp_place dp_place_within(const dp_yaml *text, int offset) {
    dp_place place = text->place;
    if (text->is_one_line) place.column += offset;
    return place;
}

const dp_yaml_item *dp_yaml_find(const dp_yaml *mapping, const char *key) {
    const dp_yaml_item *pair = mapping->first;
    while (pair && strcmp(pair->key->text, key) != 0) pair = pair->next;
    return pair;
}

static dp_status grow(builder *tree, size_t size, dp_place place) {
    tree->size += size;
    if (tree->size <= MOST_EXPANDED) return DP_OK;
    return DP_FAIL_AT(place, "with its aliases written out, the file is over %d MiB",
                      MOST_EXPANDED >> 20);
}

static int compare_anchors(const void *a, const void *b) {
    return strcmp(((const anchor *)a)->name, ((const anchor *)b)->name);
}

static dp_status set_anchor(builder *tree, const char *name, const dp_yaml *node, size_t size) {
    if (!name) return DP_OK;
    anchor *made = dp_arena_alloc(tree->arena, sizeof *made);
    DP_TRY(dp_status_of(made));
    *made = (anchor){dp_arena_text(tree->arena, name, strlen(name)), node, size};
    DP_TRY(dp_status_of(made->name));
    anchor **found = (anchor **)tsearch(made, &tree->anchors, compare_anchors);
    if (!found) return DP_FAIL(DP_ERROR_MEMORY, "out of memory for an anchor");
    *found = made;
    return DP_OK;
}

static dp_status append(builder *tree, open_node *parent, const dp_yaml *key,
                        const dp_yaml *value) {
    int count = 0;
    for (const dp_yaml_item *pair = parent->node->first; key && pair; pair = pair->next) count++;
    if (count == MOST_KEYS) return DP_FAIL_AT(key->place, "a mapping has at most %d keys", count);
    dp_yaml_item *item = dp_arena_alloc(tree->arena, sizeof *item);
    DP_TRY(dp_status_of(item));
    *item = (dp_yaml_item){key, value, NULL};
    *parent->end = item;
    parent->end = &item->next;
    return DP_OK;
}

static dp_status add(builder *tree, const dp_yaml *node) {
    open_node *parent = &tree->open[tree->depth];
    if (parent->node->kind == DP_YAML_LIST) return append(tree, parent, NULL, node);
    const dp_yaml *key = parent->key;
    parent->key = key ? NULL : node;
    if (!key)
        return node->kind == DP_YAML_TEXT ? DP_OK
                                          : DP_FAIL_AT(node->place, "a key must be plain text");

    const bool is_merge = strcmp(key->text, "<<") == 0;
    if (is_merge ? parent->base != NULL : dp_yaml_find(parent->node, key->text) != NULL)
        return DP_FAIL_AT(key->place, "'%.100s' is given twice", key->text);
    if (!is_merge) return append(tree, parent, key, node);
    parent->base = node;
    return DP_OK;
}

static dp_status merge(builder *tree, open_node *into, const dp_yaml *base) {
    if (base->kind != DP_YAML_MAPPING)
        return DP_FAIL_AT(base->place, "'<<' can merge only mappings");
    for (const dp_yaml_item *pair = base->first; pair; pair = pair->next)
        if (!dp_yaml_find(into->node, pair->key->text))
            DP_TRY(append(tree, into, pair->key, pair->value));
    return DP_OK;
}

static dp_yaml *new_node(builder *tree, dp_yaml_kind kind, dp_place place) {
    dp_yaml *node = dp_arena_alloc(tree->arena, sizeof *node);
    if (node) *node = (dp_yaml){.kind = kind, .place = place, .text = ""};
    return node;
}

static dp_status take_text(builder *tree, const yaml_event_t *event, dp_place place) {
    const char *text = (const char *)event->data.scalar.value;
    const size_t length = event->data.scalar.length;
    if (strlen(text) != length) return DP_FAIL_AT(place, "text cannot hold a null character");
    DP_TRY(grow(tree, NODE_COST + length, place));
    dp_yaml *node = new_node(tree, DP_YAML_TEXT, place);
    DP_TRY(dp_status_of(node));
    node->text = dp_arena_text(tree->arena, text, length);
    DP_TRY(dp_status_of(node->text));
    node->is_one_line = event->start_mark.line == event->end_mark.line;
    node->place.column += node->is_one_line && event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    DP_TRY(set_anchor(tree, (const char *)event->data.scalar.anchor, node, NODE_COST + length));
    return add(tree, node);
}

static dp_status take_alias(builder *tree, const char *name, dp_place place) {
    anchor *const *found =
        (anchor *const *)tfind(&(anchor){.name = name}, &tree->anchors, compare_anchors);
    if (!found) return DP_FAIL_AT(place, "no anchor &%.100s has ended before this alias", name);
    DP_TRY(grow(tree, (*found)->size, place));
    return add(tree, (*found)->node);
}

static dp_status take_start(builder *tree, dp_yaml_kind kind, const char *anchor_name,
                            dp_place place) {
    if (tree->depth == MOST_DEPTH)
        return DP_FAIL_AT(place, "this is nested more than %d deep", MOST_DEPTH);
    dp_yaml *node = new_node(tree, kind, place);
    DP_TRY(dp_status_of(node));
    if (anchor_name) {
        anchor_name = dp_arena_text(tree->arena, anchor_name, strlen(anchor_name));
        DP_TRY(dp_status_of(anchor_name));
    }
    tree->open[++tree->depth] = (open_node){
        .node = node, .end = &node->first, .anchor_name = anchor_name, .size_before = tree->size};
    return grow(tree, NODE_COST, place);
}

static dp_status take_end(builder *tree) {
    open_node *ended = &tree->open[tree->depth--];
    if (ended->base && ended->base->kind == DP_YAML_LIST) {
        for (const dp_yaml_item *each = ended->base->first; each; each = each->next)
            DP_TRY(merge(tree, ended, each->value));
    } else if (ended->base) {
        DP_TRY(merge(tree, ended, ended->base));
    }
    DP_TRY(set_anchor(tree, ended->anchor_name, ended->node, tree->size - ended->size_before));
    return add(tree, ended->node);
}

static dp_status take(builder *tree, const yaml_event_t *event) {
    const dp_place place = {tree->path, (int)event->start_mark.line, (int)event->start_mark.column};
    switch (event->type) {
    case YAML_SCALAR_EVENT: return take_text(tree, event, place);
    case YAML_ALIAS_EVENT: return take_alias(tree, (const char *)event->data.alias.anchor, place);
    case YAML_SEQUENCE_START_EVENT:
        return take_start(tree, DP_YAML_LIST, (const char *)event->data.sequence_start.anchor,
                          place);
    case YAML_MAPPING_START_EVENT:
        return take_start(tree, DP_YAML_MAPPING, (const char *)event->data.mapping_start.anchor,
                          place);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT: return take_end(tree);
    default: return DP_OK;
    }
}

static DP_COLD dp_status explain(const builder *tree, const yaml_parser_t *parser) {
    if (!parser->problem)
        return DP_FAIL(DP_ERROR_MEMORY, "out of memory for reading %s", tree->path);
    if (parser->error == YAML_READER_ERROR) { /* which has an offset, and no mark */
        dp_place place = {tree->path, 0, 0};
        for (size_t at = 0; at < parser->problem_offset; at++) {
            place.line += tree->source[at] == '\n';
            place.column = tree->source[at] == '\n' ? 0 : place.column + 1;
        }
        return DP_FAIL_AT(place, "%s; save the file as UTF-8 text", parser->problem);
    }
    dp_place place = {tree->path, (int)parser->problem_mark.line, (int)parser->problem_mark.column};
    const char *line = tree->source;
    for (int skipped = 0; *line && skipped < place.line; line++) skipped += *line == '\n';
    const int indent = (int)strspn(line, " -");
    if (line[indent] != '\t')
        return DP_FAIL_AT(place, "%s%s%s", parser->problem, parser->context ? " " : "",
                          parser->context ? parser->context : "");
    place.column = indent;
    return DP_FAIL_AT(place, "YAML cannot be indented with tabs; use spaces");
}

static dp_status parse(builder *tree, size_t length) {
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser)) return explain(tree, &parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)tree->source, length);
    dp_status status = DP_OK;
    for (bool has_ended = false; status == DP_OK && !has_ended;) {
        yaml_event_t event;
        status = yaml_parser_parse(&parser, &event) ? take(tree, &event) : explain(tree, &parser);
        has_ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return status;
}

static dp_status read_file(const char *path, char *source, size_t *length) {
    FILE *file = fopen(path, "rbe");
    *length = file ? fread(source, 1, MOST_BYTES + 1, file) : 0;
    const int cause = !file || ferror(file) ? errno : 0;
    if (file) fclose(file);
    if (cause) return DP_FAIL(DP_ERROR_FILE, "%s: %s", path, strerror(cause));
    if (*length <= MOST_BYTES) return DP_OK;
    return DP_FAIL(DP_ERROR_FILE, "%s: the file is over %d MiB", path, MOST_BYTES >> 20);
}

static void leave_to_arena(DP_UNUSED void *memory) {}

const dp_yaml *dp_read_yaml(dp_arena *arena, const char *path) {
    DP_ARENA(scratch);
    char *source = dp_arena_alloc(&scratch, MOST_BYTES + 1); /* pages cost nothing until written */
    builder tree = {.arena = arena, .path = path, .source = source};
    dp_yaml *documents = new_node(&tree, DP_YAML_LIST, (dp_place){path, 0, 0});
    size_t length;
    if (!source || !documents || read_file(path, source, &length) != DP_OK) return NULL;
    tree.open[0] = (open_node){.node = documents, .end = &documents->first};
    const dp_status status = parse(&tree, length);
    tdestroy(tree.anchors, leave_to_arena);
    return status == DP_OK ? documents : NULL;
}
