/* OpenBLAS's side: the product of two matrices, into a result that is allocated once. It takes its
 * number of threads from OPENBLAS_NUM_THREADS. */
#include "../worker/side.h"

#include <cblas.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct job {
    int m, n, k, element_size;
    void *a, *b, *result;
};

/* The configuration names its kernels, which are slow ones on a processor that it does not know. */
void side_open(bool on_cuda) {
    if (on_cuda) errx(EXIT_FAILURE, "OpenBLAS is for the CPU");
    puts(openblas_get_config());
}

static void *copy_of(const operand *given, int element_size) {
    void *copy = allocate_buffer((size_t)given->count * element_size);
    if (element_size == sizeof(float))
        return memcpy(copy, given->values, (size_t)given->count * element_size);
    for (int64_t i = 0; i < given->count; i++) ((double *)copy)[i] = given->values[i];
    return copy;
}

job *side_start(const char *function, precision dtype, const operand *operands, int count) {
    if (strcmp(function, "mm") != 0 || count != 2 || dtype == BFLOAT16)
        errx(EXIT_FAILURE, "OpenBLAS's only function is mm, of two float32 or float64 matrices");
    job *work = malloc(sizeof *work);
    if (!work) err(EXIT_FAILURE, "a job");
    work->m = (int)operands[0].sizes[0];
    work->k = (int)operands[0].sizes[1];
    work->n = (int)operands[1].sizes[1];
    work->element_size = dtype == FLOAT64 ? sizeof(double) : sizeof(float);
    work->a = copy_of(&operands[0], work->element_size);
    work->b = copy_of(&operands[1], work->element_size);
    work->result = allocate_buffer((size_t)work->m * work->n * work->element_size);
    return work;
}

void side_end(job *work) {
    free(work->a);
    free(work->b);
    free(work->result);
    free(work);
}

void side_capture(job *work) {
    (void)work;
    errx(EXIT_FAILURE, "OpenBLAS has no graph");
}

void side_repeat(job *work, int64_t count) {
    const int m = work->m, n = work->n, k = work->k;
    for (int64_t i = 0; i < count; i++) {
        if (work->element_size == sizeof(float))
            cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, work->a, k, work->b,
                        n, 0, work->result, n);
        else
            cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, work->a, k, work->b,
                        n, 0, work->result, n);
    }
}

/* The sample is gathered in place, since the next call overwrites the result. */
void side_report(job *work) {
    side_repeat(work, 1);
    const int64_t count = (int64_t)work->m * work->n, step = report_step(count);
    const int size = work->element_size;
    char *values = work->result;
    for (int64_t i = 0; i * step < count; i++)
        memmove(values + i * size, values + i * step * size, size);
    report_tensor("result", size, (const int64_t[]){work->m, work->n}, 2, values);
}
