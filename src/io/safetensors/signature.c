/* The upper four bytes of a header's length are zeros, which no text and none of these formats has
 * there. So a safetensors file is never taken for another, whatever byte it starts with. */
#include "io/safetensors/signature.h"

#include "io/file.h"
#include "io/safetensors/format.h"
#include <inttypes.h>

#define PICKLE "a Python pickle, such as an old torch.save writes" CONVERT
#define CONVERT "; convert it with safetensors.torch.save_file"
#define UTF_16 "UTF-16 text; if it is an index of shards, save it as UTF-8"

static const struct format {
    const char *start, *description;
} formats[] = {
    {"version https://git-lfs", "a Git LFS pointer, in place of the file; run 'git lfs pull'"},
    {"PK\3\4", "a zip archive, such as torch.save writes" CONVERT},
    {"\x80\2", PICKLE},
    {"\x80\3", PICKLE},
    {"\x80\4", PICKLE},
    {"\x80\5", PICKLE},
    {"GGUF", "a GGUF file"},
    {"\x93NUMPY", "a NumPy array"},
    {"\x89HDF", "an HDF5 file"},
    {"\x1f\x8b", "compressed with gzip"},
    {"\xff\xfe", UTF_16},
    {"\xfe\xff", UTF_16},
    {"<", "an HTML or XML page, such as a download from a wrong address gives"},
    {"{", "JSON"},
    {"[", "JSON"},
};

dp_status dp_read_signature(dp_signature *start, int descriptor, int64_t file_bytes) {
    *start = (dp_signature){.count = (int)dp_min_i64(file_bytes, sizeof start->bytes - 1)};
    return dp_read_at(descriptor, 0, start->bytes, start->count);
}

uint64_t dp_claimed_length(const dp_signature *start) {
    uint64_t length;
    memcpy(&length, start->bytes, DP_LENGTH_BYTES);
    return length;
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* Past a byte order mark and white space. */
static const char *first_word(const dp_signature *start) {
    const char *text = start->bytes + (starts_with(start->bytes, "\xef\xbb\xbf") ? 3 : 0);
    return text + strspn(text, " \t\r\n");
}

int dp_start_of_json(const dp_signature *start) {
    const char *word = first_word(start);
    return *word == '{' && !memchr(start->bytes, 0, DP_LENGTH_BYTES) ? (int)(word - start->bytes)
                                                                     : -1;
}

dp_status dp_fail_as_other_format(const dp_signature *start) {
    const char *word = first_word(start);
    for (int i = 0; i < DP_COUNT(formats); i++)
        if (starts_with(word, formats[i].start))
            return DP_FAIL(DP_ERROR_FILE, "it is not in the safetensors format: it is %s",
                           formats[i].description);
    int printable = 0;
    while (word[printable] >= ' ' && word[printable] <= '~') printable++;
    if (printable > 0 && (int)strlen(start->bytes) == start->count)
        return DP_FAIL(DP_ERROR_FILE,
                       "it is not in the safetensors format: it starts with the text '%.*s'",
                       printable, word);
    return DP_FAIL(DP_ERROR_FILE,
                   "it is not in the safetensors format: it claims a header of %" PRIu64
                   " bytes, and the most is %d",
                   dp_claimed_length(start), DP_LONGEST_HEADER);
}
