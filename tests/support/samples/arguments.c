/* From the text of a sample's arguments to boxed values. dp_call checks them against the schema. */
#include "support/samples/tensor_spec.h"

#include <ctype.h>
#include <stdlib.h>

enum { MOST_ITEMS = 16, MOST_TENSORS = 32 };

typedef struct reader {
    const char *next;
    dp_device where;
    int seed, tensor_count, dense_count;
    const dp_tensor *memory[MOST_TENSORS];
} reader;

static bool take(reader *in, const char *token) {
    in->next += strspn(in->next, " ");
    const size_t length = strlen(token);
    if (strncmp(in->next, token, length) != 0) return false;
    if (isalnum(token[length - 1]) && isalnum(in->next[length])) return false;
    in->next += length;
    return true;
}

static dp_status expect(const reader *in, bool is_there, const char *what) {
    return is_there ? DP_OK : DP_FAIL(DP_ERROR_ARGUMENT, "expected %s at \"%s\"", what, in->next);
}

static dp_status read_value(reader *in, dp_value *value);

static dp_status read_number(reader *in, dp_value *value) {
    char *integer_end, *real_end;
    const int64_t integer = strtoll(in->next, &integer_end, 10);
    const double real = strtod(in->next, &real_end);
    DP_TRY(expect(in, real_end != in->next, "a value"));
    *value = integer_end == real_end ? dp_int(integer) : dp_float(real);
    in->next = real_end;
    return DP_OK;
}

static dp_status read_string(reader *in, dp_value *value) {
    const size_t length = strcspn(in->next, "'");
    char *string = dp_scratch((int64_t)length + 1, 1);
    DP_TRY(dp_status_of(string));
    memcpy(string, in->next, length);
    string[length] = '\0';
    in->next += length;
    *value = dp_string_value(string);
    return expect(in, take(in, "'"), "a quote");
}

/* Its items are all tensors and None, or all integers and bools. */
static dp_status read_list(reader *in, dp_value *value) {
    int64_t *ints = dp_scratch(MOST_ITEMS, sizeof *ints);
    const dp_tensor **tensors = dp_scratch(MOST_ITEMS, sizeof(dp_tensor *));
    if (!ints || !tensors) return dp_error_code();
    int int_count = 0, tensor_count = 0;
    for (int count = 0; !take(in, "]"); count++) {
        DP_TRY(expect(in, count < MOST_ITEMS && (count == 0 || take(in, ",")), "the list's end"));
        dp_value item;
        DP_TRY(read_value(in, &item));
        if (item.tag == DP_TAG_TENSOR) tensors[tensor_count++] = item.tensor;
        if (dp_is_absent(item)) tensors[tensor_count++] = DP_NONE;
        if (item.tag == DP_TAG_INT || item.tag == DP_TAG_BOOL) ints[int_count++] = item.integer;
        DP_TRY(
            expect(in, int_count > count || tensor_count > count, "all integers or all tensors"));
    }
    *value = tensor_count ? dp_tensor_list(tensors, tensor_count) : dp_int_list(ints, int_count);
    return DP_OK;
}

static dp_status read_tensor(reader *in, dp_dtype dtype, dp_value *value) {
    static const char *const suffixes[] = {[TRANSPOSED] = ".T",
                                           [STRIDED] = ".strided",
                                           [SPARSE] = ".sparse",
                                           [UNCOALESCED] = ".uncoalesced"};
    tensor_spec spec = {.dtype = dtype};
    DP_TRY(read_list(in, &spec.sizes));
    DP_TRY(expect(in, spec.sizes.tag == DP_TAG_INTS, "sizes before this"));
    if (take(in, "<")) {
        char *end;
        spec.bound = strtoll(in->next, &end, 10);
        DP_TRY(expect(in, spec.bound > 0, "a positive bound"));
        in->next = end;
    }
    for (spec_layout layout = TRANSPOSED; layout <= UNCOALESCED && !spec.layout; layout++)
        if (take(in, suffixes[layout])) spec.layout = layout;
    DP_TRY(expect(in, in->tensor_count < MOST_TENSORS, "no more tensors"));
    const dp_tensor *tensor = make_tensor(&spec, in->where, in->seed, in->tensor_count++);
    DP_TRY(dp_status_of(tensor));
    *value = dp_tensor_value(tensor);
    if (spec.layout >= SPARSE) return DP_OK;
    return dp_status_of(in->memory[in->dense_count++] = memory_of(tensor));
}

static dp_status read_value(reader *in, dp_value *value) {
    *value = DP_ABSENT;
    if (take(in, "None")) return DP_OK;
    if (take(in, "[")) return read_list(in, value);
    if (take(in, "'")) return read_string(in, value);
    if (take(in, "True")) *value = dp_bool(true);
    else if (take(in, "False")) *value = dp_bool(false);
    FOR_EACH(dtype, all_dtypes) {
        if (!dp_is_absent(*value) || !take(in, short_name(*dtype))) continue;
        if (take(in, "[")) return read_tensor(in, *dtype, value);
        *value = dp_dtype_value(*dtype);
    }
    return dp_is_absent(*value) ? read_number(in, value) : DP_OK;
}

/* Takes `name=`, if it comes next. As in Python, the other arguments go by their positions. */
static dp_status find_parameter(reader *in, const dp_op *op, int position, int *index) {
    in->next += strspn(in->next, " ");
    const int length = (int)strcspn(in->next, "=,['");
    if (in->next[length] != '=') {
        *index = position;
        return expect(in, position < op->argument_count && !op->arguments[position].keyword,
                      "no more positional arguments");
    }
    for (*index = 0; *index < op->argument_count; ++*index) {
        const char *name = op->arguments[*index].name;
        if (strncmp(name, in->next, length) != 0 || name[length]) continue;
        in->next += length + 1;
        return DP_OK;
    }
    return DP_FAIL(DP_ERROR_ARGUMENT, "there is no argument named %.*s", length, in->next);
}

dp_status make_call_on(dp_device where, const op_sample *sample, int seed, sample_call *call) {
    const dp_op *op = sample->op;
    *call = (sample_call){.sample = sample};
    for (int i = 0; i < op->argument_count; i++) {
        const bool is_device = op->arguments[i].tags & DP_TAG_BIT(DP_TAG_DEVICE);
        call->arguments[i] = is_device ? dp_device_value(where) : DP_DEFAULT;
    }
    reader in = {.next = sample->arguments, .where = where, .seed = seed};
    for (int position = 0, index; *in.next; position++) {
        DP_TRY(expect(&in, position == 0 || take(&in, ","), "a comma"));
        DP_TRY(find_parameter(&in, op, position, &index));
        DP_TRY(read_value(&in, &call->arguments[index]));
        call->is_constant[index] = take(&in, ".const");
    }
    call->memory = dp_new_list(dp_tensor_list(in.memory, in.dense_count));
    return call->memory.count < 0 ? dp_error_code() : DP_OK;
}

sample_call make_call(const op_sample *sample, int seed) {
    sample_call call;
    assert_ok(make_call_on(device, sample, seed, &call));
    return call;
}
