/* The conditions on its inputs under which a graph was traced. The export has them as Python
 * source. Those that are arithmetic on sizes are enforced, and the rest, which are on strides, are
 * not needed; see Note [Exported strides]. */
#include "program/pt2/reader.h"

#include <stdlib.h>

typedef struct size_finder {
    const dp_model *model;
    json_t *inputs; /* each one's index, by its name */
    const int *places;
    int place_count;
} size_finder;

/* An input is named for its path: L['batch']['input ids'][0] is batch_input_ids_0. */
static dp_text name_for(const char *path, const char *end) {
    dp_text name = {""};
    size_t length = 0;
    for (const char *each = path + strlen("L["); each < end && length + 1 < sizeof name.text;
         each++) {
        const char c = *each;
        if (c == '\'' || c == ']') continue;
        const bool is_kept = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
        name.text[length++] = (char)(is_kept ? c : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : '_');
    }
    return name;
}

static int find_input(const size_finder *finder, const char *path, const char *end) {
    static const char flat[] = "L['flat_args'][";
    if (strncmp(path, flat, strlen(flat)) != 0)
        return dp_number_of(finder->inputs, name_for(path, end).text);
    char *after;
    const long place = strtol(path + strlen(flat), &after, 10);
    return after + 1 == end && place >= 0 && place < finder->place_count ? finder->places[place]
                                                                         : -1;
}

static int find_size(void *context, const char *reference, size_t length) {
    static const char size[] = ".size()[0]";
    const size_finder *finder = context;
    if (strncmp(reference, "L[", strlen("L[")) != 0) return -1;
    const bool is_size = length > strlen(size) &&
                         strncmp(reference + length - strlen(size), size, strlen(".size()[")) == 0;
    const int index =
        find_input(finder, reference, reference + length - (is_size ? strlen(size) : 0));
    if (index < 0) return -1;
    const dp_program_input *input = &finder->model->inputs[index];
    const int dim = is_size ? reference[length - 2] - '0' : 0;
    const bool exists = is_size ? dim >= 0 && dim < input->described.sizes.count : input->is_number;
    return exists ? dp_size_variable(index, dim) : -1;
}

dp_status dp_read_guards(dp_reader *reader, const int *places, int place_count) {
    dp_model *model = reader->model;
    const json_t *guards = json_object_get(reader->document, "guards_code"), *source;
    DP_ARENA(scratch);
    json_auto_t *inputs = json_object();
    dp_scalar *examples;
    DP_TRY(DP_NEW_ITEMS(&scratch, examples, dp_size_variable(model->input_count, 0)));
    for (int i = 0; i < model->input_count; i++) {
        const dp_program_value *input = &model->inputs[i].described;
        DP_TRY(dp_set_number(inputs, input->name, i));
        for (int dim = 0; dim < input->sizes.count; dim++)
            examples[dp_size_variable(i, dim)] = dp_int(input->example_sizes.ints[dim]);
    }
    size_finder finder = {model, inputs, places, place_count};
    DP_TRY(DP_NEW_ITEMS(&model->arena, model->guards, json_array_size(guards)));
    size_t index;
    json_array_foreach(guards, index, source) {
        if (!json_is_string(source))
            return DP_FAIL(DP_ERROR_FILE, "its guard %zu is not a string", index);
        dp_guard *guard = &model->guards[model->guard_count];
        DP_TRY(dp_parse_expression(&guard->condition, &model->arena, json_string_value(source),
                                   (dp_variable_finder){find_size, &finder}));
        /* One that the example inputs break has been misread, as when two paths give one name. */
        const dp_scalar holds = dp_evaluate(guard->condition, examples);
        if (guard->condition.count == 0 || (!dp_is_absent(holds) && !dp_is_true(holds))) continue;
        DP_TRY(dp_status_of(guard->text = dp_keep_text(model, json_string_value(source))));
        model->guard_count++;
    }
    return DP_OK;
}
