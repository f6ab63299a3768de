#include "program/pt2/package.h"

#include "io/file.h"
#include "io/signature.h"
#include <inttypes.h>
#include <stdio.h>

#define EXPORT "torch.export.save(torch.export.export(model, example_inputs), \"model.pt2\")"
#define FAIL_AS(...) DP_FAIL(DP_ERROR_FILE, "it is not an exported program: " __VA_ARGS__)

/* Each subgraph is 7 levels deeper. A list is as long as the limit on bytes allows. */
enum { LONGEST_JSON = 256 << 20 };
static const dp_json_format json_format = {JSON_OBJECT, .deepest = 96, .longest_list = INT32_MAX};

static dp_text describe_other_format(const dp_signature *start) {
    const char *bytes = start->bytes;
    if (start->count == 0) return (dp_text){"it is empty"};
    if (memcmp(bytes + 4, "\0\0\0\0{", 5) == 0)
        return (dp_text){"it is a safetensors file, which has weights but no code"};
    if (memcmp(bytes + 4, "ET", 2) == 0 && bytes[3] == 0)
        return (dp_text){"it is an ExecuTorch program"};
    if (bytes[0] == '\b' && (bytes[2] == '\x12' || bytes[2] == ':'))
        return (dp_text){"it is an ONNX model"};
    if (memcmp(bytes, "\177ELF", 4) == 0)
        return (dp_text){"it is compiled code, such as AOTInductor writes"};
    const dp_text words = dp_describe_format(start, "", "");
    return *words.text ? words : (dp_text){"it is not a zip archive"};
}

static dp_status check_signature(const dp_archive *archive) {
    dp_signature start = {.count = (int)dp_min_i64(archive->bytes, sizeof start.bytes - 1)};
    DP_TRY(dp_read_archive(archive, 0, start.bytes, start.count));
    if (memcmp(start.bytes, "PK\3\4", 4) == 0) return DP_OK;
    return FAIL_AS("%s. A program is what " EXPORT " writes", describe_other_format(&start).text);
}

/* The entry with this file name that is in the fewest folders. */
static const dp_entry *find_file(const dp_archive *archive, const char *name) {
    const dp_entry *found = NULL;
    for (const dp_entry *each = archive->entries; each < archive->entries + archive->count;
         each++) {
        const char *slash = strrchr(each->name, '/');
        if (strcmp(slash ? slash + 1 : each->name, name) == 0 &&
            (!found || strlen(each->name) < strlen(found->name)))
            found = each;
    }
    return found;
}

static dp_status fail_as_old(void) {
    return DP_FAIL(DP_ERROR_FILE, "it is from PyTorch 2.8 or earlier, which pickles its weights. "
                                  "Export it again with PyTorch 2.9 or later");
}

static dp_status fail_as_other_archive(const dp_archive *archive) {
    if (find_file(archive, "serialized_exported_program.json")) return fail_as_old();
    if (find_file(archive, "constants.pkl"))
        return FAIL_AS(
            "it is TorchScript, from torch.jit.save. Export the original nn.Module with " EXPORT);
    if (find_file(archive, "data.pkl"))
        return FAIL_AS("it is a pickle, from torch.save. Load it into its nn.Module, and export "
                       "that with " EXPORT);
    for (int i = 0; i < archive->count; i++) {
        const char *dot = strrchr(archive->entries[i].name, '.');
        if (dot && strcmp(dot, ".pt2") == 0)
            return FAIL_AS("it is a zip archive that holds " DP_QUOTED "; unzip it first",
                           archive->entries[i].name);
    }
    return FAIL_AS("it is a zip archive without 'archive_format'. A program is what " EXPORT
                   " writes");
}

const char *dp_path_after(const dp_package *package, const dp_entry *entry, const char *start) {
    const size_t length = strlen(package->folder);
    if (strncmp(entry->name, package->folder, length) != 0 ||
        strncmp(entry->name + length, start, strlen(start)) != 0)
        return NULL;
    return entry->name + length + strlen(start);
}

static const dp_entry *find_path(const dp_package *package, const char *start, const char *name,
                                 const char *end) {
    char path[1024];
    const int length = snprintf(path, sizeof path, "%s%s%s%s", package->folder, start, name, end);
    return length < (int)sizeof path ? dp_entry_named(&package->archive, path) : NULL;
}

const dp_entry *dp_package_entry(const dp_package *package, const char *start, const char *name,
                                 const char *end) {
    const dp_entry *entry = find_path(package, start, name, end);
    return entry ? entry
                 : DP_FAIL_NULL(DP_ERROR_FILE, "the archive lacks '%s%.120s%s'", start, name, end);
}

/* Fails unless a small entry holds this word, or is absent. */
static dp_status check_word(dp_package *package, const char *name, const char *expected) {
    const dp_entry *entry = find_path(package, name, "", "");
    char word[32] = "";
    if (!entry) return DP_OK;
    if (entry->bytes < (int)sizeof word) DP_TRY(dp_read_entry(&package->archive, entry, word));
    if (strcmp(word, expected) == 0) return DP_OK;
    return DP_FAIL(DP_ERROR_FILE, "its %s is '%s', and only '%s' can be read", name, word,
                   expected);
}

/* package_pt2 can store several programs, under any names. */
static dp_status choose_model(dp_package *package) {
    dp_archive *archive = &package->archive;
    package->model = "model";
    if (find_path(package, "models/model.json", "", "")) return DP_OK;
    int count = 0;
    bool is_compiled = false;
    for (const dp_entry *each = archive->entries; each < archive->entries + archive->count;
         each++) {
        is_compiled |= dp_path_after(package, each, "data/aotinductor/") != NULL;
        const char *name = dp_path_after(package, each, "models/"),
                   *dot = name ? strrchr(name, '.') : NULL;
        if (!dot || strcmp(dot, ".json") != 0 || *name == '.') continue;
        DP_TRY(dp_status_of(package->model =
                                dp_arena_text(&archive->arena, name, (size_t)(dot - name))));
        count++;
    }
    if (count == 1) return DP_OK;
    if (count)
        return DP_FAIL(DP_ERROR_FILE,
                       "it holds %d programs, and none is named 'model'. Save the one to load with "
                       "torch.export.save",
                       count);
    if (!is_compiled) return dp_status_of(dp_package_entry(package, "models/model.json", "", ""));
    return FAIL_AS("it is an AOTInductor package, which is compiled for one machine. Save the "
                   "program before it is compiled, with " EXPORT);
}

dp_status dp_open_package(dp_package *package) {
    dp_archive *archive = &package->archive;
    DP_TRY(check_signature(archive));
    DP_TRY(dp_open_archive(archive));
    const dp_entry *format = find_file(archive, "archive_format");
    if (!format) return fail_as_other_archive(archive);
    package->folder = dp_arena_text(&archive->arena, format->name,
                                    strlen(format->name) - strlen("archive_format"));
    DP_TRY(dp_status_of(package->folder));
    DP_TRY(check_word(package, "archive_format", "pt2"));
    DP_TRY(check_word(package, "archive_version", "0"));
    DP_TRY(check_word(package, "byteorder", "little"));
    DP_TRY(choose_model(package));
    return find_path(package, "data/weights/", package->model, ".pt") ? fail_as_old() : DP_OK;
}

json_t *dp_read_json_entry(dp_package *package, const dp_entry *entry) {
    if (!entry) return NULL;
    char what[128];
    snprintf(what, sizeof what, DP_QUOTED, dp_path_after(package, entry, ""));
    if (entry->bytes > LONGEST_JSON)
        return DP_FAIL_NULL(DP_ERROR_FILE, "%s has %" PRId64 " bytes, and the most is %d", what,
                            entry->bytes, LONGEST_JSON);
    DP_ARENA(scratch);
    const char *text = dp_read_entry_text(&package->archive, entry, &scratch);
    return text ? dp_parse_json(what, text, (size_t)entry->bytes, json_format) : NULL;
}
