#include "vocabulary.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* In the files, each byte of a token is written as a printable character: as itself in Latin-1 if
 * that is one, and otherwise as the next unused one from U+0100 up. */
enum { LETTERS = 256 + 68 };

typedef struct reader {
    vocabulary *words;
    const char *path; /* of the file at hand, for messages */
    json_t *ids;      /* of the tokens as they are written */
    bool needs_every_byte;
    int byte_of_letter[LETTERS];
} reader;

static void make_alphabet(reader *from) {
    memset(from->byte_of_letter, -1, sizeof from->byte_of_letter);
    for (int byte = 0, spare = 256; byte < 256; byte++) {
        const bool is_printable = (byte > ' ' && byte <= '~') || (byte > 0xa0 && byte != 0xad);
        from->byte_of_letter[is_printable ? byte : spare++] = byte;
    }
}

/* Jansson has checked the UTF-8. A token with other letters in it stands for itself. */
static text spell(const reader *from, const char *token, bool is_literal) {
    char *bytes = allocate(strlen(token) + 1, 1);
    size_t length = 0;
    for (const unsigned char *at = (const unsigned char *)token; *at && !is_literal; at++) {
        int letter = *at;
        if (letter >= 0x80) letter = (letter & 0x3f) << 6 | (*++at & 0x3f);
        is_literal = letter >= LETTERS || from->byte_of_letter[letter] < 0;
        if (!is_literal) bytes[length++] = (char)from->byte_of_letter[letter];
    }
    return (text){bytes, is_literal ? (size_t)(stpcpy(bytes, token) - bytes) : length};
}

static int64_t add_token(const reader *from, const char *token, const json_t *number,
                         bool is_literal) {
    const int64_t id = json_integer_value(number);
    if (!json_is_integer(number) || id < 0 || id >= from->words->size)
        FAIL("%s: the id of '%s' is not from 0 to %" PRId64 ", as the model's are", from->path,
             token, from->words->size - 1);
    text *spelling = &from->words->spellings[id];
    if (spelling->bytes && !is_literal) FAIL("%s: two tokens have the id %" PRId64, from->path, id);
    free((void *)spelling->bytes);
    *spelling = spell(from, token, is_literal);
    return id;
}

static void add_tokens(reader *from, json_t *ids) {
    if (!json_is_object(ids)) FAIL("%s: it has no vocabulary", from->path);
    from->ids = ids;
    vocabulary *words = from->words;
    memset(words->id_of_byte, -1, sizeof words->id_of_byte);
    const char *token;
    const json_t *number;
    json_object_foreach(ids, token, number) {
        const int64_t id = add_token(from, token, number, false);
        const text spelling = words->spellings[id];
        if (spelling.length == 1) words->id_of_byte[(unsigned char)spelling.bytes[0]] = id;
    }
    for (int byte = 0; byte < 256 && from->needs_every_byte; byte++)
        if (words->id_of_byte[byte] < 0) FAIL("%s: no token is the byte %#04x", from->path, byte);
}

static void add_special(const reader *from, const char *token, const json_t *number) {
    if (!token || !*token) FAIL("%s: an added token has no content", from->path);
    from->words->specials[from->words->special_count++] = add_token(from, token, number, true);
}

static int64_t id_in_merge(const reader *from, const char *token) {
    const json_t *number = json_object_get(from->ids, token);
    if (!number)
        FAIL("%s: merge %zu needs '%s', which is not a token", from->path,
             from->words->merge_count + 1, token);
    return json_integer_value(number);
}

/* `pair` is two tokens with a space between, and is overwritten. */
static void add_merge(const reader *from, char *pair) {
    vocabulary *words = from->words;
    char *space = strchr(pair, ' ');
    if (!space) FAIL("%s: merge %zu is not a pair of tokens", from->path, words->merge_count + 1);
    *space = '\0';
    merge rule = {.left = id_in_merge(from, pair), .right = id_in_merge(from, space + 1)};
    memmove(space, space + 1, strlen(space + 1) + 1);
    rule.result = id_in_merge(from, pair);
    rule.rank = (int64_t)words->merge_count;

    if ((words->merge_count & (words->merge_count - 1)) == 0) /* full at each power of two */
        words->merges = reallocarray(words->merges, 2 * words->merge_count + 1, sizeof rule);
    if (!words->merges) FAIL("out of memory");
    words->merges[words->merge_count++] = rule;
}

/* Older files write a merge as one string, and newer ones as a list of two. */
static void add_listed_merge(const reader *from, json_t *item) {
    const char *left = json_string_value(item), *right = NULL;
    if (!left && json_unpack(item, "[ss!]", &left, &right) != 0) left = right = NULL;
    char *pair;
    if (asprintf(&pair, "%s%s%s", left ? left : "", right ? " " : "", right ? right : "") < 0)
        FAIL("out of memory");
    add_merge(from, pair);
    free(pair);
}

/* GPT-2 has ByteLevel alone, and SmolLM2 has Digits before it. */
static void read_kind(const reader *from, json_t *root) {
    json_t *cutter = json_object_get(root, "pre_tokenizer"), *second;
    const char *type = "";
    int is_individual = false, adds_space = false, uses_regex = true;
    from->words->splits_digits =
        json_unpack(cutter, "{s:[{s:s, s:b}, o!]}", "pretokenizers", "type", &type,
                    "individual_digits", &is_individual, &second) == 0 &&
        strcmp(type, "Digits") == 0 && is_individual;
    type = "";
    json_unpack(from->words->splits_digits ? second : cutter, "{s:s, s?b, s?b}", "type", &type,
                "add_prefix_space", &adds_space, "use_regex", &uses_regex);
    if (strcmp(type, "ByteLevel") != 0 || adds_space || !uses_regex ||
        json_is_object(json_object_get(root, "normalizer")))
        FAIL("%s: it is not GPT-2's kind: ByteLevel, with no prefix space and no normalizer",
             from->path);
}

/* Takes over `root`. */
static void read_whole_tokenizer(reader *from, const char *path, json_t *root) {
    from->path = path;
    read_kind(from, root);
    const json_t *model = json_object_get(root, "model"),
                 *merges = json_object_get(model, "merges");
    add_tokens(from, json_object_get(model, "vocab"));
    if (!json_is_array(merges)) FAIL("%s: it has no merges", path);
    for (size_t i = 0; i < json_array_size(merges); i++)
        add_listed_merge(from, json_array_get(merges, i));

    const json_t *added = json_object_get(root, "added_tokens");
    from->words->specials = allocate(json_array_size(added), sizeof(int64_t));
    for (size_t i = 0; i < json_array_size(added); i++) {
        const json_t *token = json_array_get(added, i);
        add_special(from, json_string_value(json_object_get(token, "content")),
                    json_object_get(token, "id"));
    }
    json_decref(root);
}

static void read_tokens_and_merges(reader *from, const char *tokens_path, const char *merges_path) {
    from->path = tokens_path;
    json_auto_t *ids = read_json(tokens_path);
    add_tokens(from, ids);
    from->words->specials = allocate(1, sizeof(int64_t));
    const json_t *end = json_object_get(ids, "<|endoftext|>");
    if (end) add_special(from, "<|endoftext|>", end);

    from->path = merges_path;
    FILE *file = fopen(merges_path, "r");
    char *line = NULL;
    for (size_t room = 0; file && getline(&line, &room, file) >= 0;) {
        line[strcspn(line, "\r\n")] = '\0';
        if (*line && strncmp(line, "#version", strlen("#version")) != 0) add_merge(from, line);
    }
    if (!file || ferror(file)) err(EXIT_FAILURE, "%s", merges_path);
    free(line);
    fclose(file);
}

static int by_pair(const void *first, const void *second) {
    const merge *a = first, *b = second;
    if (a->left != b->left) return a->left < b->left ? -1 : 1;
    return (a->right > b->right) - (a->right < b->right);
}

static void sort_merges(const reader *from) {
    if (!from->words->merges) FAIL("%s: it has no merges", from->path);
    qsort(from->words->merges, from->words->merge_count, sizeof(merge), by_pair);
}

vocabulary vocabulary_read(const char *folder, int64_t size) {
    vocabulary words = {.size = size, .spellings = allocate((size_t)size, sizeof(text))};
    reader from = {.words = &words, .needs_every_byte = true};
    make_alphabet(&from);
    char *whole = path_in(folder, "tokenizer.json"), *tokens = path_in(folder, "vocab.json"),
         *merges = path_in(folder, "merges.txt");
    if (access(whole, F_OK) == 0) read_whole_tokenizer(&from, whole, read_json(whole));
    else if (access(tokens, F_OK) == 0) read_tokens_and_merges(&from, tokens, merges);
    else FAIL("%s has neither tokenizer.json nor vocab.json", folder);
    sort_merges(&from);
    free(whole);
    free(tokens);
    free(merges);
    return words;
}

vocabulary vocabulary_parse(const char *json, int64_t size) {
    vocabulary words = {.size = size, .spellings = allocate((size_t)size, sizeof(text))};
    reader from = {.words = &words};
    make_alphabet(&from);
    json_error_t error;
    json_t *root = json_loads(json, 0, &error);
    if (!root) FAIL("tokenizer.json: it is not JSON: %s", error.text);
    read_whole_tokenizer(&from, "tokenizer.json", root);
    sort_merges(&from);
    return words;
}

void vocabulary_free(vocabulary *words) {
    for (int64_t id = 0; id < words->size; id++) free((void *)words->spellings[id].bytes);
    free(words->spellings);
    free(words->merges);
    free(words->specials);
}

const merge *vocabulary_merge(const vocabulary *words, int64_t left, int64_t right) {
    const merge wanted = {.left = left, .right = right};
    return bsearch(&wanted, words->merges, words->merge_count, sizeof wanted, by_pair);
}
