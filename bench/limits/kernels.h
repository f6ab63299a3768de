/* The limits: the least that a row's work costs with no library around it. They work on float32 in
 * buffers that are allocated once. cpu.c and cuda.cu each provide all of this. */
#ifndef BENCH_LIMITS_KERNELS_H
#define BENCH_LIMITS_KERNELS_H

#include "../worker/side.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kernel {
    const char *name;
    void (*run)(const job *work);
    bool has_result; /* to compare; the others only move bytes, and are named NAME_pass */
} kernel;

struct job {
    const kernel *chosen;
    operand operands[MAX_OPERANDS]; /* with their values on the device */
    int count;
    float *result, *scratch; /* each of the last operand's shape */
};

/* It ends with a NULL name. */
extern const kernel kernels[];

float *device_allocate(int64_t count);
void device_free(float *values);

/* In either direction. */
void device_copy(float *to, const float *from, int64_t count);
void device_wait(void);

#ifdef __cplusplus
}
#endif

#endif
