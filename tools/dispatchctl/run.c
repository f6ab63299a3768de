/* `run`: runs an exported program, saves its outputs, and times it. */
#include "commands.h"
#include "json.h"
#include "profile/profile.h"
#include <stdio.h>
#include <stdlib.h>

/* Without --runs, timing stops at whichever of these comes first. */
enum { DEFAULT_RUNS = 20, DEFAULT_SECONDS = 2, MOST_RUNS = 1000000 };

/* In nanoseconds. */
typedef struct timing {
    int64_t load, first, *later;
    int count;
} timing;

/* Gives -1 unless all of the text is a whole number, of at most `most`. */
static int read_count(const char *text, int most) {
    char *end;
    const long count = strtol(text, &end, 10);
    return end != text && !*end && count >= 0 && count <= most ? (int)count : -1;
}

static dp_status read_device(dp_device *device, const char *name) {
    const bool has_index = name && strncmp(name, "cuda:", strlen("cuda:")) == 0;
    const int index = has_index ? read_count(name + strlen("cuda:"), INT16_MAX) : 0;
    *device = !name || strcmp(name, "cpu") == 0 ? dp_cpu() : dp_cuda(index);
    if (device->type == DP_CPU || (has_index ? index >= 0 : strcmp(name, "cuda") == 0))
        return DP_OK;
    return DP_FAIL(DP_ERROR_ARGUMENT, "--device is '%s'; it must be cpu, cuda or cuda:N", name);
}

/* Ones serve as token ids, as labels and as masks. */
static dp_tensor *made_up(const dp_program_value *input) {
    const dp_options options = {.dtype = input->dtype};
    if (input->is_number) return dp_scalar_tensor_ex(dp_int(input->example), options);
    return dp_is_floating(input->dtype) ? dp_randn_ex(input->example_sizes, options)
                                        : dp_ones_ex(input->example_sizes, options);
}

static dp_tensor *saved_input(const dp_safetensors *file, const dp_program_value *input,
                              int index) {
    char number[16];
    snprintf(number, sizeof number, "%d", index);
    const bool is_numbered =
        !dp_safetensors_has(file, input->name) && dp_safetensors_has(file, number);
    return dp_safetensors_get(file, is_numbered ? number : input->name);
}

static dp_status read_inputs(dp_tensors *inputs, const dp_program *program, const char *path,
                             dp_device device) {
    int count = 0;
    while (dp_program_input_at(program, count)) count++;
    const dp_tensor **tensors = dp_scratch(count + 1, sizeof(dp_tensor *));
    DP_TRY(dp_status_of(tensors));
    dp_safetensors *file = path ? dp_safetensors_load(path, 0) : NULL;
    if (path) DP_TRY(dp_status_of(file));
    dp_status status = DP_OK;
    for (int i = 0; i < count && status == DP_OK; i++) {
        const dp_program_value *input = dp_program_input_at(program, i);
        const dp_tensor *tensor = file ? saved_input(file, input, i) : made_up(input);
        const dp_options options = {.device = input->is_number ? dp_cpu() : device};
        tensors[i] = tensor ? dp_to(tensor, options) : NULL;
        status = dp_status_of(tensors[i]);
    }
    dp_safetensors_destroy(file);
    *inputs = dp_tensor_list(tensors, count);
    return status;
}

static dp_status save_outputs(const char *path, const dp_program *program, dp_tensors outputs) {
    const dp_tensor **tensors = dp_scratch(outputs.count + 1, sizeof(dp_tensor *));
    const char **names = tensors ? dp_scratch(outputs.count + 1, sizeof(char *)) : NULL;
    DP_TRY(dp_status_of(names));
    int count = 0;
    for (int i = 0; i < outputs.count; i++) {
        if (outputs.tensors[i] == DP_NONE) continue;
        names[count] = dp_program_output_at(program, i)->name;
        tensors[count++] = outputs.tensors[i];
    }
    return dp_safetensors_save(path, names, dp_tensor_list(tensors, count), NULL, 0);
}

/* Each run has an instance of its own, so that each starts from the state in the file. */
static dp_status time_run(int64_t *taken, dp_tensors *outputs, dp_program *program,
                          dp_tensors inputs, dp_device device) {
    dp_program *instance = dp_program_share(program);
    DP_TRY(dp_status_of(instance));
    dp_status status = dp_synchronize(device);
    const int64_t start = dp_now();
    if (status == DP_OK)
        status = dp_status_of((*outputs = dp_program_run(instance, inputs)).tensors);
    if (status == DP_OK) status = dp_synchronize(device);
    *taken = dp_now() - start;
    dp_program_destroy(instance);
    return status;
}

static int by_size(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void put_time(request asked, const char *key, const char *label, int64_t taken) {
    if (asked.wants_json) json_number(key, taken);
    else printf("%-10s %.3f ms\n", label, (double)taken / 1e6);
}

static void report(request asked, const dp_program *program, dp_tensors outputs, timing times) {
    if (asked.wants_json) json_open(NULL, '{');
    for (int i = 0; !asked.wants_json && i < outputs.count; i++) {
        const dp_tensor *output = outputs.tensors[i];
        printf("%-10s ", dp_program_output_at(program, i)->name);
        if (output == DP_NONE) puts("None");
        else
            printf("%s%s\n", dp_dtype_name(dp_dtype_of(output)),
                   dp_value_text(dp_sizes(output)).text);
    }
    put_time(asked, "load_ns", "load", times.load);
    put_time(asked, "first_run_ns", "first run", times.first);
    qsort(times.later, (size_t)times.count, sizeof *times.later, by_size);
    if (times.count) put_time(asked, "median_run_ns", "median run", times.later[times.count / 2]);
    if (asked.wants_json) {
        json_number("runs", times.count + 1);
        json_close('}');
    }
}

static dp_status run_loaded(request asked, dp_program *program, dp_device device, int runs,
                            timing times) {
    DP_SCOPE;
    dp_tensors inputs, outputs;
    DP_TRY(read_inputs(&inputs, program, asked.input, device));
    DP_TRY(time_run(&times.first, &outputs, program, inputs, device));
    if (asked.output) DP_TRY(save_outputs(asked.output, program, outputs));
    DP_TRY(dp_status_of(times.later = dp_scratch(runs, sizeof *times.later)));
    const int64_t start = dp_now();
    while (times.count + 1 < runs &&
           (asked.runs || (dp_now() - start) / 1000000000 < DEFAULT_SECONDS)) {
        DP_SCOPE;
        DP_TRY(time_run(&times.later[times.count++], &(dp_tensors){0}, program, inputs, device));
    }
    report(asked, program, outputs, times);
    return DP_OK;
}

dp_status run_program(request asked) {
    dp_device device;
    DP_TRY(read_device(&device, asked.device));
    const int runs = asked.runs ? read_count(asked.runs, MOST_RUNS) : DEFAULT_RUNS;
    if (runs < 1)
        return DP_FAIL(DP_ERROR_ARGUMENT, "--runs is '%s'; it must be from 1 to %d", asked.runs,
                       MOST_RUNS);
    const int64_t start = dp_now();
    dp_program *program = dp_program_load(*asked.words, (dp_options){.device = device});
    DP_TRY(dp_status_of(program));
    const dp_status status =
        run_loaded(asked, program, device, runs, (timing){.load = dp_now() - start});
    dp_program_destroy(program);
    return status;
}
