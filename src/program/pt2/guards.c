/* The conditions on its inputs under which a graph was traced. The export has them as Python
 * source. Those on strides are not needed; see Note [Exported strides]. */
#include "program/pt2/reader.h"

#include <stdlib.h>

typedef struct size_finder {
    const dp_model *model;
    json_t *inputs; /* each one's index, by its key */
    const int *places;
    int place_count, leaf_count;
} size_finder;

/* What is common to the spellings of a path: ['batch'][0], batch.0 and batch_0 are all batch_0. */
static dp_text key_for(const char *path, const char *end) {
    dp_text key = {""};
    size_t length = 0;
    for (const char *each = path + (*path == '['); each < end && length + 1 < sizeof key.text;
         each++)
        if (*each != '\'' && *each != ']')
            key.text[length++] = (char)(strchr("[.", *each) ? '_' : *each);
    return key;
}

static dp_status note_leaf(void *context, const char *path) {
    size_finder *finder = context;
    if (finder->leaf_count == finder->place_count) return DP_OK;
    return dp_set_number(finder->inputs, key_for(path, strchr(path, '\0')).text,
                         finder->places[finder->leaf_count++]);
}

/* A path starts with forward's parameter, which the tree leaves out if it is **kwargs. */
static int find_input(const size_finder *finder, const char *path, const char *end) {
    static const char flat[] = "['flat_args'][";
    if (strncmp(path, flat, strlen(flat)) == 0) {
        char *after;
        const long place = strtol(path + strlen(flat), &after, 10);
        if (after + 1 == end && place >= 0 && place < finder->place_count)
            return finder->places[place];
    }
    const int index = dp_number_of(finder->inputs, key_for(path, end).text);
    const char *second = strstr(path, "]['");
    return index >= 0 || !second || second >= end
               ? index
               : dp_number_of(finder->inputs, key_for(second + 1, end).text);
}

static int find_size(void *context, const char *reference, size_t length) {
    static const char size[] = ".size()[0]";
    const size_finder *finder = context;
    if (strncmp(reference, "L[", strlen("L[")) != 0) return -1;
    const bool is_size = length > strlen(size) &&
                         strncmp(reference + length - strlen(size), size, strlen(".size()[")) == 0;
    const int index =
        find_input(finder, reference + 1, reference + length - (is_size ? strlen(size) : 0));
    if (index < 0) return -1;
    const dp_program_value *input = &finder->model->inputs[index].described;
    const int dim = is_size ? reference[length - 2] - '0' : 0;
    const bool exists = is_size ? dim >= 0 && dim < input->sizes.count : input->is_number;
    return exists ? dp_size_variable(index, dim) : -1;
}

static dp_status read_guard(dp_model *model, size_finder *finder, const char *text,
                            const dp_scalar *examples) {
    if (strstr(text, ".stride()") || strstr(text, ".storage_offset()")) return DP_OK;
    dp_guard *guard = &model->guards[model->guard_count];
    DP_TRY(dp_parse_expression(&guard->condition, &model->arena, text,
                               (dp_variable_finder){find_size, finder}));
    /* One that the examples break has been misread. */
    if (!dp_is_true(dp_evaluate(guard->condition, examples))) guard->condition.count = 0;
    model->guard_count++;
    return dp_status_of(guard->text = dp_keep_text(model, text));
}

dp_status dp_read_guards(dp_reader *reader, const int *places, int place_count) {
    dp_model *model = reader->model;
    DP_ARENA(scratch);
    json_auto_t *inputs = json_object();
    dp_scalar *examples;
    DP_TRY(DP_NEW_ITEMS(&scratch, examples, dp_size_variable(model->input_count, 0)));
    for (int i = 0; i < model->input_count; i++) {
        const dp_program_value *input = &model->inputs[i].described;
        DP_TRY(dp_set_number(inputs, input->name, i)); /* which has a named tuple's fields */
        examples[dp_size_variable(i, 0)] = dp_int(input->example);
        for (int dim = 0; dim < input->sizes.count; dim++)
            examples[dp_size_variable(i, dim)] = dp_int(input->example_sizes.ints[dim]);
    }
    size_finder finder = {model, inputs, places, place_count, 0};
    DP_TRY(dp_visit_arguments(reader, note_leaf, &finder));

    const json_t *guards = json_object_get(reader->document, "guards_code"), *source;
    DP_TRY(DP_NEW_ITEMS(&model->arena, model->guards, json_array_size(guards)));
    size_t index;
    json_array_foreach(guards, index, source) {
        if (!json_is_string(source))
            return DP_FAIL(DP_ERROR_FILE, "its guard %zu is not a string", index);
        DP_TRY(read_guard(model, &finder, json_string_value(source), examples));
    }
    return DP_OK;
}
