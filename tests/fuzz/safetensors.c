/* A file is refused by name, or every byte of its tensors can be read.
 *
 * A header is of no use unless its length is right, which few mutations keep. So an input that
 * starts with a brace is a header, a zero and the data, and any other is a whole file. An
 * index of shards is one too, and starts with a space. */
#include "input.h"

#include <string.h>

static const char *file_of(const uint8_t *data, size_t size) {
    if (size == 0 || *data != '{') return file_with(data, size);
    const uint64_t length = strnlen((const char *)data, size);
    const size_t rest = length < size ? size - length - 1 : 0;
    uint8_t *whole = malloc(sizeof length + size);
    memcpy(whole, &length, sizeof length);
    memcpy(whole + sizeof length, data, length);
    memcpy(whole + sizeof length + length, data + size - rest, rest);
    const char *path = file_with(whole, sizeof length + length + rest);
    free(whole);
    return path;
}

static void read_all(const dp_safetensors *file, size_t size) {
    DP_SCOPE;
    int64_t bytes = 0;
    for (const char *const *name = dp_safetensors_names(file); *name; name++) {
        const dp_tensor *tensor = dp_safetensors_get(file, *name);
        if (!tensor) {
            require(dp_error_code() == DP_ERROR_UNSUPPORTED);
            require(dp_safetensors_tensors(file).count < 0);
            continue;
        }
        require(dp_clone(tensor));
        bytes += dp_numel(tensor) * dp_dtype_size(dp_dtype_of(tensor));
    }
    require(bytes <= (int64_t)size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = file_of(data, size);
    dp_error_clear();
    dp_safetensors *file = dp_safetensors_load(path, size % 2 ? DP_SAFETENSORS_MMAP : 0);
    if (file) read_all(file, size);
    else require(strstr(dp_error_message(), path));
    dp_safetensors_destroy(file);
    return 0;
}
