#include "corpus.h"

#include "tokenizer.h"
#include "utf8.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST_MEBIBYTES = 256 };

/* What Windows adds to a text is not for the model to learn. */
static text without_bom_and_returns(char *bytes, size_t length) {
    size_t kept = 0;
    for (size_t i = length >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; i < length; i++)
        if (bytes[i] != '\r' || i + 1 == length || bytes[i + 1] != '\n') bytes[kept++] = bytes[i];
    return (text){bytes, kept};
}

dp_tensor *corpus_read(const char *path, const vocabulary *words) {
    const size_t most = (size_t)MOST_MEBIBYTES << 20;
    FILE *file = fopen(path, "rb");
    if (!file) err(EXIT_FAILURE, "%s", path);
    char *bytes = allocate(most + 1, 1); /* of which only the pages that are read take memory */
    const size_t length = fread(bytes, 1, most + 1, file);
    if (ferror(file)) err(EXIT_FAILURE, "%s", path);
    fclose(file);
    if (length > most) FAIL("%s: it has more than %d MiB", path, MOST_MEBIBYTES);
    const size_t valid = utf8_valid_length((text){bytes, strlen(bytes)});
    if (valid < length) FAIL("%s: byte %zu is not UTF-8 text; save the file as UTF-8", path, valid);

    const tokens all = tokenize(words, without_bom_and_returns(bytes, length));
    dp_tensor *corpus = dp_from_data(all.ids, DP_I64, DP_INTS(all.count));
    if (!corpus) FAIL("%s", dp_error_message());
    free(all.ids);
    free(bytes);
    return corpus;
}

/* The multiples of the golden ratio, modulo 1, leave no large gap however few they are. */
dp_tensor *corpus_batch(const dp_tensor *corpus, int64_t step, int64_t batch, int64_t length) {
    DP_SCOPE;
    dp_tensor *windows = dp_empty_ex(DP_INTS(batch, length), dp_options_of(corpus), DP_ANY_FORMAT);
    for (int64_t i = 0; i < batch; i++) {
        const double place = fmod((double)(step * batch + i) * (sqrt(5) - 1) / 2, 1);
        const int64_t start = (int64_t)(place * (double)(dp_numel(corpus) - length + 1));
        if (!dp_copy_(dp_select(windows, 0, i), dp_narrow(corpus, 0, start, length))) return NULL;
    }
    return dp_escape(windows);
}
