/* libdispatch's side: its operands, graphs and reports. What it times is in calls.c. */
#include "job.h"

#include <err.h>
#include <libdispatch/kernel.h>
#include <stdio.h>
#include <stdlib.h>

static dp_device device;

static dp_tensor *checked(dp_tensor *tensor) {
    if (!tensor) errx(EXIT_FAILURE, "%s", dp_error_message());
    return tensor;
}

static void check(dp_status status) {
    if (status != DP_OK) errx(EXIT_FAILURE, "%s", dp_error_message());
}

void side_open(bool on_cuda) {
    device = on_cuda ? dp_cuda(0) : dp_cpu();
    if (dp_device_count(device.type) == 0) errx(EXIT_FAILURE, "%s", dp_error_message());
    printf("libdispatch %d.%d.%d", DP_VERSION_MAJOR, DP_VERSION_MINOR, DP_VERSION_PATCH);
    if (on_cuda) printf(" on %s", dp_device_name(device));
    else printf(", with %s", dp_isa_name(dp_cpu_isa()));
    putchar('\n');
}

static dp_tensor *tensor_of(const operand *given, dp_dtype dtype) {
    DP_SCOPE;
    dp_tensor *tensor = dp_wrap(given->values, DP_F32, dp_int_list(given->sizes, given->ndim),
                                DP_ABSENT, dp_cpu(), NULL, NULL);
    tensor = dp_clone(dp_to(tensor, (dp_options){.device = device}));
    tensor = dp_to(tensor, (dp_options){.dtype = given->is_index ? DP_I64 : dtype});
    if (given->is_transposed) tensor = dp_t(tensor);
    if (given->is_channels_last) tensor = dp_clone_ex(tensor, DP_CHANNELS_LAST);
    if (given->needs_grad) tensor = dp_require_grad(tensor);
    return checked(dp_keep(tensor));
}

job *side_start(const char *function, precision dtype, const operand *operands, int count) {
    static const dp_dtype dtypes[] = {[FLOAT32] = DP_F32, [BFLOAT16] = DP_BF16, [FLOAT64] = DP_F64};
    job *work = calloc(1, sizeof *work);
    if (!work) err(EXIT_FAILURE, "a job");
    work->function = find_function(function);
    if (!work->function) errx(EXIT_FAILURE, "there is no function named '%s'", function);
    for (; work->count < count; work->count++)
        work->operands[work->count] = tensor_of(&operands[work->count], dtypes[dtype]);
    return work;
}

void side_end(job *work) {
    dp_graph_destroy(work->graph);
    dp_release(work->replayed);
    dp_release(work->matrix);
    gpt2_end(work);
    for (int i = 0; i < work->count; i++) dp_release(work->operands[i]);
    free(work);
}

static dp_tensor *replay(job *work) {
    return dp_graph_replay(work->graph) == DP_OK ? DP_NONE : NULL;
}

void side_capture(job *work) {
    work->graph = dp_graph_begin(device);
    if (!work->graph) errx(EXIT_FAILURE, "%s", dp_error_message());
    work->replayed = checked(work->function(work));
    check(dp_graph_end(work->graph));
    work->function = replay;
}

static void release_further(job *work) {
    for (int i = 0; i < MAX_RESULTS - 1; i++) {
        dp_release(work->further[i]);
        work->further[i] = NULL;
    }
}

void side_repeat(job *work, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        dp_release(checked(work->function(work)));
        if (work->further[0]) release_further(work);
    }
    check(dp_synchronize(device));
}

static void report(const char *role, const dp_tensor *tensor) {
    DP_SCOPE;
    DP_NO_GRAD;
    const int64_t step = report_step(dp_numel(tensor));
    dp_tensor *sample = dp_slice_ex(dp_flatten(tensor), 0, DP_ABSENT, DP_ABSENT, step);
    const int size = dp_dtype_size(dp_dtype_of(tensor));
    const dp_options reported = {.dtype = size == 8 ? DP_F64 : DP_F32, .device = dp_cpu()};
    sample = checked(dp_to(dp_contiguous(sample), reported));
    report_tensor(role, size, dp_sizes(tensor).ints, dp_dim(tensor), dp_data(sample));
}

void take_result(const job *work, const dp_tensor *result) {
    if (!result) check(dp_error_code());
    if (work->is_reporting) report("result", result);
}

void side_report(job *work) {
    DP_SCOPE;
    work->is_reporting = true;
    const dp_tensor *result = checked(work->function(work));
    work->is_reporting = false;
    if (work->graph) result = work->replayed;
    if (result != DP_NONE) report("result", result);
    for (int i = 0; i < MAX_RESULTS - 1 && work->further[i]; i++)
        report("result", work->further[i]);
    release_further(work);
    for (int i = 0; i < work->count; i++) {
        report("operand", work->operands[i]);
        if (dp_has_grad(work->operands[i])) report("gradient", dp_grad(work->operands[i]));
    }
}
