/* The limits on the CPU: plain loops, compiled for this very processor. With -ffast-math they call
 * glibc's vector functions. */
#include "fused.h"
#include "kernels.h"
#include "mish.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STREAMS = 6, LANES = 16 /* the floats in a cache line */ };

void side_open(bool on_cuda) {
    if (on_cuda) errx(EXIT_FAILURE, "these limits are the CPU's");
    printf("limits by cc %s\n", __VERSION__);
}

float *device_allocate(int64_t count) {
    return allocate_buffer((size_t)count * sizeof(float));
}

void device_free(float *values) {
    free(values);
}

void device_copy(float *to, const float *from, int64_t count) {
    memcpy(to, from, (size_t)count * sizeof *to);
}

void device_wait(void) {}

/* Reads every operand, into enough sums that no addition waits for the one before. It reads several
 * parts of an operand at once, since one sequential stream does not saturate a core's bandwidth to
 * memory. */
static void read_pass(const job *work) {
    float sums[STREAMS][LANES] = {0}, total = 0;
    for (const operand *each = work->operands; each < work->operands + work->count; each++) {
        const int64_t part = each->count / STREAMS / LANES * LANES;
        for (int64_t i = 0; i < part; i += LANES)
            for (int stream = 0; stream < STREAMS; stream++)
                for (int lane = 0; lane < LANES; lane++)
                    sums[stream][lane] += each->values[stream * part + i + lane];
        for (int64_t i = STREAMS * part; i < each->count; i++) total += each->values[i];
    }
    for (int stream = 0; stream < STREAMS; stream++)
        for (int lane = 0; lane < LANES; lane++) total += sums[stream][lane];
    *work->result = total;
}

/* It negates, so that the compiler keeps the loop where it would call memcpy. */
static void copy_pass(const job *work) {
    const float *x = work->operands[0].values;
    for (int64_t i = 0; i < work->operands[0].count; i++) work->result[i] = -x[i];
}

static void add_pass(const job *work) {
    const float *x = work->operands[0].values, *y = work->operands[1].values;
    for (int64_t i = 0; i < work->operands[0].count; i++) work->result[i] = x[i] + y[i];
}

static void mish_into(float *restrict out, const operand *x) {
    const float *values = x->values;
    for (int64_t i = 0, count = x->count; i < count; i++) out[i] = mish_of(values[i]);
}

static void mish(const job *work) {
    mish_into(work->result, &work->operands[0]);
}

static void mish_backward(const job *work) {
    mish_into(work->scratch, &work->operands[0]);
    const float *x = work->operands[0].values, *grad = work->operands[1].values;
    float *restrict out = work->result;
    for (int64_t i = 0, count = work->operands[0].count; i < count; i++)
        out[i] = mish_gradient_of(x[i], grad[i]);
}

const kernel kernels[] = {
    {"read_pass", read_pass, NULL, 0},
    {"copy_pass", copy_pass, NULL, 0},
    {"add_pass", add_pass, NULL, 0},
    {"mish", mish, report_result, 0},
    {"mish_backward", mish_backward, report_result, 0},
    {"add_rms_norm", add_rms_norm, report_add_rms_norm, 3},
    {"add_rms_norm_backward", add_rms_norm_backward, report_add_rms_norm_gradients, 4},
    {"rope", rope, report_output, 1},
    {"rope_backward", rope_backward, report_result, 1},
    {"softcap_log_softmax", softcap_log_softmax, report_output, 2},
    {"softcap_log_softmax_backward", softcap_log_softmax_backward, report_result, 2},
    {"quantize_rows", quantize_rows, report_quantized, 2},
    {"adamw_", adamw, report_adamw, 0},
    {NULL, NULL, NULL, 0},
};
