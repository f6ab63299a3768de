/* The limits: the least that a row's work costs with no library around it. They work on float32 in
 * buffers that are allocated once. cpu.c and cuda.cu each provide all of this. */
#ifndef BENCH_LIMITS_KERNELS_H
#define BENCH_LIMITS_KERNELS_H

#include "../worker/side.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { MAX_BUFFERS = 4 };

typedef struct kernel {
    const char *name;
    void (*run)(const job *work);
    void (*report)(const job *work); /* NULL if it only moves bytes, and is named NAME_pass */
    int buffer_count;
} kernel;

struct job {
    const kernel *chosen;
    operand operands[MAX_OPERANDS]; /* with their values on the device */
    int count;
    float *result, *scratch;     /* each of the last operand's shape */
    float *buffers[MAX_BUFFERS]; /* as many as the kernel asks for, of the first operand's shape */
};

/* It ends with a NULL name. */
extern const kernel kernels[];

/* Reports `result`. */
void report_result(const job *work);

/* Reports floats on the device, as a result with the sizes of `shape`. */
void report_values(const float *values, const operand *shape, int element_size);

float *device_allocate(int64_t count);
void device_free(float *values);

/* In either direction. */
void device_copy(float *to, const float *from, int64_t count);
void device_wait(void);

#ifdef __cplusplus
}
#endif

#endif
