/* The limits' side: its buffers and reports, on either device. */
#include "kernels.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

job *side_start(const char *function, precision dtype, const operand *operands, int count) {
    const kernel *found = kernels;
    while (found->name && strcmp(found->name, function) != 0) found++;
    if (!found->name) errx(EXIT_FAILURE, "there is no function named '%s'", function);
    if (dtype != FLOAT32 || count == 0) errx(EXIT_FAILURE, "a limit takes operands of float32");

    job *work = calloc(1, sizeof *work);
    if (!work) err(EXIT_FAILURE, "a job");
    work->chosen = found;
    work->count = count;
    for (int i = 0; i < count; i++) {
        work->operands[i] = operands[i];
        work->operands[i].values = device_allocate(operands[i].count);
        device_copy(work->operands[i].values, operands[i].values, operands[i].count);
    }
    work->result = device_allocate(operands[count - 1].count);
    work->scratch = device_allocate(operands[count - 1].count);
    for (int i = 0; i < found->buffer_count; i++)
        work->buffers[i] = device_allocate(operands[0].count);
    return work;
}

void side_end(job *work) {
    for (int i = 0; i < work->count; i++) device_free(work->operands[i].values);
    device_free(work->result);
    device_free(work->scratch);
    for (int i = 0; i < work->chosen->buffer_count; i++) device_free(work->buffers[i]);
    free(work);
}

void side_capture(job *work) {
    (void)work;
    errx(EXIT_FAILURE, "a limit has no graph");
}

void side_repeat(job *work, int64_t count) {
    for (int64_t i = 0; i < count; i++) work->chosen->run(work);
    device_wait();
}

void report_values(const float *values, const operand *shape, int element_size) {
    float *sample = malloc((size_t)shape->count * sizeof *sample);
    if (!sample) err(EXIT_FAILURE, "a report");
    device_copy(sample, values, shape->count);
    const int64_t step = report_step(shape->count);
    for (int64_t i = 0; i * step < shape->count; i++) sample[i] = sample[i * step];
    report_tensor("result", element_size, shape->sizes, shape->ndim, sample);
    free(sample);
}

void report_result(const job *work) {
    report_values(work->result, &work->operands[work->count - 1], sizeof(float));
}

void side_report(job *work) {
    side_repeat(work, 1);
    if (work->chosen->report) work->chosen->report(work);
}
