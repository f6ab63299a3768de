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
    return work;
}

void side_end(job *work) {
    for (int i = 0; i < work->count; i++) device_free(work->operands[i].values);
    device_free(work->result);
    device_free(work->scratch);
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

void side_report(job *work) {
    side_repeat(work, 1);
    if (!work->chosen->has_result) return;
    const operand *shape = &work->operands[work->count - 1];
    float *values = malloc((size_t)shape->count * sizeof *values);
    if (!values) err(EXIT_FAILURE, "a report");
    device_copy(values, work->result, shape->count);
    const int64_t step = report_step(shape->count);
    for (int64_t i = 0; i * step < shape->count; i++) values[i] = values[i * step];
    report_tensor("result", sizeof *values, shape->sizes, shape->ndim, values);
    free(values);
}
