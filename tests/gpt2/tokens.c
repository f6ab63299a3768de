/* usage: test_gpt2_tokens FOLDER_OR_TOKENIZER_JSON VOCABULARY_SIZE
 *
 * Reads texts, each after its length in 4 bytes. For each it prints the ids of its tokens, a colon,
 * and their spellings as the example would stream them, and then the byte 0xff. */
#include "tokenizer.h"
#include "utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static vocabulary read_either(const char *path, int64_t size) {
    if (strcmp(basename(path), "tokenizer.json") != 0) return vocabulary_read(path, size);
    json_auto_t *root = read_json(path);
    char *json = json_dumps(root, 0);
    const vocabulary words = vocabulary_parse(json, size);
    free(json);
    return words;
}

int main(int argc, char **argv) {
    if (argc != 3) FAIL("it takes a folder, and the size of its vocabulary");
    vocabulary words = read_either(argv[1], strtoll(argv[2], NULL, 10));
    for (uint32_t length; fread(&length, sizeof length, 1, stdin) == 1;) {
        char *bytes = allocate(length, 1);
        if (fread(bytes, 1, length, stdin) != length) FAIL("a text is cut short");
        const tokens found = tokenize(&words, (text){bytes, length});
        for (int64_t i = 0; i < found.count; i++) printf("%" PRId64 " ", found.ids[i]);
        putchar(':');
        utf8_printer printer = {0};
        for (int64_t i = 0; i < found.count; i++)
            utf8_print(&printer, words.spellings[found.ids[i]]);
        utf8_finish(&printer);
        putchar(0xff); /* which UTF-8 never has */
        free(found.ids);
        free(bytes);
    }
    vocabulary_free(&words);
}
