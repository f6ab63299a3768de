/* `inspect`: what an exported program takes, gives, holds and calls. */
#include "commands.h"
#include "json.h"
#include <inttypes.h>
#include <stdio.h>

typedef const dp_program_value *value_getter(const dp_program *program, int index);

static void put_json_sizes(const char *key, dp_ints sizes) {
    json_open(key, '[');
    for (int dim = 0; dim < sizes.count; dim++) json_number(NULL, sizes.ints[dim]);
    json_close(']');
}

static void put_values(request asked, const char *key, const dp_program *program,
                       value_getter *get) {
    const dp_program_value *value;
    int width = 0;
    for (int i = 0; (value = get(program, i)); i++)
        width = (int)dp_max_i64(width, (int64_t)strlen(value->name));
    if (asked.wants_json) json_open(key, '[');
    else printf("%s\n", key);
    for (int i = 0; (value = get(program, i)); i++) {
        const char *dtype = value->dtype ? dp_dtype_name(value->dtype) : NULL;
        if (!asked.wants_json) {
            printf("  %-*s  %s%s\n", width, value->name, dtype ? dtype : "None",
                   dtype ? value->shape : "");
            continue;
        }
        json_open(NULL, '{');
        json_text("name", value->name);
        json_text("dtype", dtype);
        json_text("shape", value->shape);
        put_json_sizes("sizes", value->sizes);
        put_json_sizes("example_sizes", value->example_sizes);
        json_close('}');
    }
    if (asked.wants_json) json_close(']');
}

static void put_size(request asked, const char *key, dp_tensors tensors) {
    uint64_t elements = 0, bytes = 0;
    for (int i = 0; i < tensors.count; i++) {
        const uint64_t numel = (uint64_t)dp_numel(tensors.tensors[i]);
        elements += numel;
        bytes += numel * (uint64_t)dp_dtype_size(dp_dtype_of(tensors.tensors[i]));
    }
    if (!asked.wants_json) {
        printf("%-11s %d, with %" PRIu64 " elements in %.2f MiB\n", key, tensors.count, elements,
               (double)bytes / (1 << 20));
        return;
    }
    json_open(key, '{');
    json_number("tensors", tensors.count);
    json_number("elements", (int64_t)elements);
    json_number("bytes", (int64_t)bytes);
    json_close('}');
}

static void put_operators(request asked, const char *key, const dp_program *program,
                          bool are_missing) {
    const dp_program_operator *each;
    int count = 0;
    if (asked.wants_json) json_open(key, '[');
    else printf("%s\n", key);
    for (int i = 0; (each = dp_program_operator_at(program, i)); i++) {
        if (each->is_missing != are_missing) continue;
        count++;
        if (!asked.wants_json) {
            printf("  %5d  %s\n", each->calls, each->name);
            continue;
        }
        json_open(NULL, '{');
        json_text("name", each->name);
        json_number("calls", each->calls);
        json_close('}');
    }
    if (asked.wants_json) json_close(']');
    else if (count == 0) puts("  none");
}

static bool lacks_operators(const dp_program *program) {
    const dp_program_operator *each;
    for (int i = 0; (each = dp_program_operator_at(program, i)); i++)
        if (each->is_missing) return true;
    return false;
}

dp_status inspect_program(request asked) {
    dp_program *program = dp_program_load_ex(*asked.words, (dp_options){.device = dp_meta()},
                                             DP_PROGRAM_ALLOW_MISSING);
    DP_TRY(dp_status_of(program));
    if (asked.wants_json) json_open(NULL, '{');
    put_values(asked, "inputs", program, dp_program_input_at);
    put_values(asked, "outputs", program, dp_program_output_at);
    put_size(asked, "parameters", dp_program_parameters(program));
    put_size(asked, "buffers", dp_program_buffers(program));
    if (asked.wants_json) json_bool("writes_state", dp_program_writes_state(program));
    else if (dp_program_writes_state(program)) puts("a run writes to its state");
    put_operators(asked, "operators", program, false);
    put_operators(asked, "missing", program, true);
    if (asked.wants_json) json_close('}');
    const bool can_run = !lacks_operators(program);
    dp_program_destroy(program);
    if (can_run) return DP_OK;
    fflush(stdout);
    return dp_status_of(dp_program_load(
        *asked.words, (dp_options){.device = dp_meta()})); /* which says what to do */
}
