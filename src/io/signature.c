#include "io/signature.h"

#include "base/error.h"
#include "io/file.h"

#define PICKLE "a Python pickle, such as an old torch.save writes", FROM_TORCH
#define UTF_16 "UTF-16 text", IN_UTF_16

static const struct format {
    const char *start, *description;
    enum { OTHER, FROM_TORCH, IN_UTF_16 } kind;
} formats[] = {
    {"version https://git-lfs", "a Git LFS pointer, in place of the file; run 'git lfs pull'",
     OTHER},
    {"PK\3\4", "a zip archive, such as torch.save writes", FROM_TORCH},
    {"\x80\2", PICKLE},
    {"\x80\3", PICKLE},
    {"\x80\4", PICKLE},
    {"\x80\5", PICKLE},
    {"GGUF", "a GGUF file", OTHER},
    {"\x93NUMPY", "a NumPy array", OTHER},
    {"\x89HDF", "an HDF5 file", OTHER},
    {"\x1f\x8b", "compressed with gzip", OTHER},
    {"\xff\xfe", UTF_16},
    {"\xfe\xff", UTF_16},
    {"<", "an HTML or XML page, such as a download from a wrong address gives", OTHER},
    {"{", "JSON", OTHER},
    {"[", "JSON", OTHER},
};

dp_status dp_read_signature(dp_signature *start, int descriptor, int64_t file_bytes) {
    *start = (dp_signature){.count = (int)dp_min_i64(file_bytes, sizeof start->bytes - 1)};
    return dp_read_at(descriptor, 0, start->bytes, start->count);
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* Past a byte order mark and white space. */
static const char *first_word(const dp_signature *start) {
    const char *text = start->bytes + (starts_with(start->bytes, "\xef\xbb\xbf") ? 3 : 0);
    return text + strspn(text, " \t\r\n");
}

/* A safetensors file may start with a brace too, but has zeros in its first eight bytes. */
int dp_start_of_json(const dp_signature *start) {
    const char *word = first_word(start);
    return *word == '{' && !memchr(start->bytes, 0, sizeof(uint64_t)) ? (int)(word - start->bytes)
                                                                      : -1;
}

dp_text dp_describe_format(const dp_signature *start, const char *for_torch,
                           const char *for_utf_16) {
    const char *word = first_word(start), *advice[] = {"", for_torch, for_utf_16};
    dp_text words = {""};
    for (const struct format *each = formats; each < formats + DP_COUNT(formats); each++) {
        if (!starts_with(word, each->start)) continue;
        dp_append(words.text, sizeof words.text, "it is %s%s", each->description,
                  advice[each->kind]);
        return words;
    }
    int printable = 0;
    while (word[printable] >= ' ' && word[printable] <= '~') printable++;
    if (printable > 0 && (int)strlen(start->bytes) == start->count)
        dp_append(words.text, sizeof words.text, "it starts with the text '%.*s'", printable, word);
    return words;
}
