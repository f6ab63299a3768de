/* From rows to samples. A row names no overload. It is tried on the CPU with each, and gives
 * samples for those that take it, so nothing here depends on which variants are written or
 * generated. tests/samples/coverage.c finds an overload that takes no row. */
#include "support/samples/tensor_spec.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define APPEND(text, ...) snprintf((text) + strlen(text), sizeof(text) - strlen(text), __VA_ARGS__)

enum { MOST_NAME = 64, MOST_ARGUMENTS = 160 }; /* in characters; the rest is room for `out` */

typedef struct parsed_row {
    char name[MOST_NAME];
    op_sample model;     /* all but its operator */
    dp_tensors results;  /* of the first overload that has taken it; until then the count is -1 */
    char refusals[1024]; /* of the overloads that have not */
} parsed_row;

/* Without the overload, or the underscore of an in-place variant. */
static size_t stem_length(const char *name) {
    const size_t length = strcspn(name, ".");
    return length - (length > 0 && name[length - 1] == '_');
}

static const char *without_aten(const char *name) {
    return strncmp(name, "aten::", 6) == 0 ? name + 6 : name;
}

bool is_variant_of(const dp_op *op, const char *name) {
    const char *own = without_aten(op->name);
    name = without_aten(name);
    return stem_length(own) == stem_length(name) && strncmp(own, name, stem_length(own)) == 0;
}

static bool is_out(const dp_parameter *parameter) {
    return parameter->written && parameter->keyword;
}

static bool has_out(const dp_op *op) {
    return op->argument_count > 0 && is_out(&op->arguments[op->argument_count - 1]);
}

static dp_status parse_row(const char *text, parsed_row *row) {
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open)
        return DP_FAIL(DP_ERROR_ARGUMENT, "a row is a call, such as tril(f32[8, 8], 1)");
    if (open - text >= MOST_NAME || close - open > MOST_ARGUMENTS)
        return DP_FAIL(DP_ERROR_ARGUMENT,
                       "a row has at most %d characters of arguments, and %d of "
                       "name",
                       MOST_ARGUMENTS - 1, MOST_NAME - 1);
    APPEND(row->name, "%.*s", (int)(open - text), text);
    APPEND(row->model.arguments, "%.*s", (int)(close - open - 1), open + 1);
    if (strchr(row->name, '.'))
        return DP_FAIL(DP_ERROR_ARGUMENT, "a row names no overload; its arguments choose them");

    char flag[32];
    int length;
    for (text = close + 1; sscanf(text, "%31s%n", flag, &length) == 1; text += length) {
        if (strcmp(flag, "waits") == 0) row->model.waits = true;
        else if (strcmp(flag, "uninitialized") == 0) row->model.uninitialized = true;
        else
            return DP_FAIL(DP_ERROR_ARGUMENT, "%s is no flag; they are waits and uninitialized",
                           flag);
    }
    return DP_OK;
}

/* Gives an out variant tensors that are like the results of another. */
static void append_outs(op_sample *sample, dp_tensors results) {
    const dp_op *op = sample->op;
    for (int i = 0, taken = 0; i < op->argument_count && taken < results.count; i++) {
        if (!is_out(&op->arguments[i])) continue;
        const dp_tensor *result = results.tensors[taken++];
        APPEND(sample->arguments, "%s%s=%s[", *sample->arguments ? ", " : "", op->arguments[i].name,
               short_name(dp_dtype_of(result)));
        for (int dim = 0; dim < dp_dim(result); dim++)
            APPEND(sample->arguments, "%s%" PRId64, dim ? ", " : "", dp_size(result, dim));
        APPEND(sample->arguments, "]");
    }
}

static dp_tensors run_on_cpu(const op_sample *sample) {
    sample_call call;
    if (make_call_on(dp_cpu(), sample, 0, &call) != DP_OK) return dp_tensor_list(NULL, -1);
    return run_call(&call);
}

static void add_sample(sample_table *table, const op_sample *sample) {
    op_sample *grown = realloc(table->samples, (table->count + 1) * sizeof *grown);
    if (!grown) fail_at(HERE, "there is no memory for the samples");
    grown[table->count++] = *sample;
    table->samples = grown;
}

/* An overload may refuse the row. If it takes the row, its backward must not fail. */
static dp_status try_overload(sample_table *table, parsed_row *row, const dp_op *op) {
    op_sample sample = row->model;
    sample.op = op;
    append_outs(&sample, row->results);
    const dp_tensors results = run_on_cpu(&sample);
    if (results.count < 0) {
        if (!has_out(op)) APPEND(row->refusals, "\n  %s: %s", op->schema, dp_error_message());
        return DP_OK;
    }
    if (row->results.count < 0) row->results = results;
    add_sample(table, &sample);
    if (has_out(op)) return DP_OK;

    sample.has_backward = true;
    const int with_gradients = run_on_cpu(&sample).count;
    if (with_gradients > results.count) add_sample(table, &sample);
    if (with_gradients >= 0) return DP_OK;
    char cause[512] = "";
    APPEND(cause, "%s", dp_error_message());
    return DP_FAIL(DP_ERROR_ARGUMENT,
                   "backward fails; put .const after a tensor that has no "
                   "derivative: %s",
                   cause);
}

dp_status add_row(sample_table *table, const char *row, const char *file, int line) {
    DP_SCOPE;
    parsed_row parsed = {.model.line = line, .results.count = -1};
    APPEND(parsed.model.file, "%s", file);
    DP_TRY(parse_row(row, &parsed));
    const dp_op *op;
    for (int outs = 0; outs < 2; outs++)
        for (int i = 0; (op = dp_op_at(i)); i++)
            if (has_out(op) == outs && is_variant_of(op, parsed.name))
                DP_TRY(try_overload(table, &parsed, op));
    dp_error_clear();
    if (parsed.results.count >= 0) return DP_OK;
    if (!*parsed.refusals)
        return DP_FAIL(DP_ERROR_ARGUMENT, "there is no operator named %s", parsed.name);
    return DP_FAIL(DP_ERROR_ARGUMENT, "no overload takes these arguments:%s", parsed.refusals);
}

/* Prints each bad row, and gives their number. */
static int add_file(sample_table *table, const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) fail_at(HERE, "cannot read %s", path);
    char *text = NULL;
    size_t size = 0;
    int bad_rows = 0;
    for (int line = 1; getline(&text, &size, file) >= 0; line++) {
        text[strcspn(text, "#\r\n")] = '\0';
        const char *row = text + strspn(text, " \t");
        if (!*row || add_row(table, row, strrchr(path, '/') + 1, line) == DP_OK) continue;
        print_error("%s:%d: %s\n", path, line, dp_error_message());
        bad_rows++;
    }
    free(text);
    fclose(file);
    return bad_rows;
}

static const char *pointwise_argument(const dp_parameter *parameter) {
    if (!(parameter->tags & DP_TAG_BIT(DP_TAG_TENSOR))) return "0.5";
    const bool is_mask = !strcmp(parameter->name, "mask") || !strcmp(parameter->name, "condition");
    return is_mask ? "bool[8, 8]" : "f32[8, 8]";
}

/* A documented pointwise operator gets a row from its schema. If it refuses that, it needs its own.
 */
static void add_pointwise(sample_table *table, const dp_op *op) {
    if (op->devices != DP_ONE_DEVICE_BUT_SCALARS || !op->doc || !*op->doc) return;
    char row[256] = "";
    APPEND(row, "%.*s(", (int)stem_length(op->name), op->name);
    for (int i = 0; i < op->argument_count; i++) {
        if (op->arguments[i].written) return;
        if (!op->arguments[i].has_default)
            APPEND(row, "%s%s", i ? ", " : "", pointwise_argument(&op->arguments[i]));
    }
    APPEND(row, ")");
    if (add_row(table, row, "pointwise.txt", 0) != DP_OK) dp_error_clear();
}

static int add_all(sample_table *table) {
    glob_t files;
    if (glob(SAMPLES_FOLDER "/*.txt", 0, NULL, &files) != 0)
        fail_at(HERE, "there are no rows in " SAMPLES_FOLDER);
    int bad_rows = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) bad_rows += add_file(table, files.gl_pathv[i]);
    globfree(&files);
    const dp_op *op;
    for (int i = 0; (op = dp_op_at(i)); i++) add_pointwise(table, op);
    return bad_rows;
}

const sample_table *all_samples(void) {
    static sample_table table;
    static int bad_rows = -1;
    setenv("DISPATCH_CUDNN", "deterministic", false); /* since results are compared bit for bit */
    if (bad_rows < 0) bad_rows = add_all(&table);
    if (bad_rows) fail_at(HERE, "%d rows of samples are bad", bad_rows);
    return &table;
}
