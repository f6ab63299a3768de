/* A file is refused by name, or else its weights can be read, and it runs or fails with a message.
 *
 * Few mutations keep an entry's length. So an input that starts with a brace is the texts of the
 * first entries below, with a zero after each, and is zipped here. Any other is a whole file. */
#include "input.h"

#include <string.h>

static const struct {
    const char *name, *text;
} entries[] = {
    {"models/model.json", ""},
    {"data/weights/model_weights_config.json", ""},
    {"data/constants/model_constants_config.json", "{\"config\":{}}"},
    {"data/weights/weight_0", "12345678"},
    {"data/weights/weight_1", "\1\1\1\1\1\1\1\1"},
    {"archive_format", "pt2"},
};

enum { COUNT = sizeof entries / sizeof *entries };

static void put(char *record, int offset, size_t number, size_t width) {
    memcpy(record + offset, &number, width);
}

/* The entries are stored, and have no CRCs. */
static const char *file_of(const char *data, size_t size) {
    if (size == 0 || *data != '{') return file_with((const uint8_t *)data, size);
    const char *end = data + size;
    char *zip = calloc(1, size + 2048), directory[1024] = "", *record = directory;
    size_t bytes = 0;
    for (int i = 0; i < COUNT; i++) {
        const char *text = data < end ? data : entries[i].text;
        const size_t length = data < end ? strnlen(data, (size_t)(end - data)) : strlen(text);
        if (data < end) data += length + (data + length < end);
        put(record, 0, 0x02014b50, 4);
        put(record, 20, length, 4);
        put(record, 24, length, 4);
        put(record, 28, strlen(entries[i].name), 2);
        put(record, 42, bytes, 4);
        record = stpcpy(record + 46, entries[i].name);
        put(zip + bytes, 0, 0x04034b50, 4);
        bytes = (size_t)((char *)mempcpy(zip + bytes + 30, text, length) - zip);
    }
    put(record, 0, 0x06054b50, 4);
    put(record, 10, COUNT, 2);
    put(record, 12, (size_t)(record - directory), 4);
    put(record, 16, bytes, 4);
    const size_t rest = (size_t)(record - directory) + 22;
    memcpy(zip + bytes, directory, rest);
    const char *path = file_with((const uint8_t *)zip, bytes + rest);
    free(zip);
    return path;
}

static void read_all(dp_tensors weights) {
    for (int i = 0; i < weights.count; i++)
        if (dp_numel(weights.tensors[i]) < 1000) require(dp_clone(weights.tensors[i]));
}

/* On the Meta device, where a tensor of any size is free. */
static void run(const char *path) {
    const dp_options on_meta = {.device = dp_meta()};
    dp_program *program = dp_program_load_ex(path, on_meta, DP_PROGRAM_ALLOW_MISSING);
    require(program);
    const dp_tensor *inputs[4];
    const dp_program_value *input;
    int count = 0;
    for (; count < 4 && (input = dp_program_input_at(program, count)); count++)
        inputs[count] =
            dp_empty_ex(input->example_sizes,
                        (dp_options){.dtype = input->dtype, .device = dp_meta()}, DP_ANY_FORMAT);
    require(dp_program_run(program, dp_tensor_list(inputs, count)).count >= 0 ||
            *dp_error_message());
    dp_program_destroy(program);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    DP_SCOPE;
    const char *path = file_of((const char *)data, size);
    dp_error_clear();
    dp_program *program =
        dp_program_load_ex(path, (dp_options){0}, DP_PROGRAM_ALLOW_MISSING | size % 2);
    if (!program) {
        require(strstr(dp_error_message(), path));
        return 0;
    }
    read_all(dp_program_parameters(program));
    read_all(dp_program_buffers(program));
    dp_program_destroy(program);
    if (*data == '{' && !memmem(data, size, "while_loop", strlen("while_loop")))
        run(path); /* it may not end */
    return 0;
}
