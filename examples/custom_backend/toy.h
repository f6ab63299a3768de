/* A backend for the PrivateUse1 device. Its "device memory" is the host's, and its work is done as
 * soon as it is enqueued; a real one would call its driver in the same places. */
#ifndef TOY_H
#define TOY_H

#include <libdispatch/kernel.h>

extern const dp_backend toy_backend;

dp_status toy_register_kernels(void);

/* Runs any operator on the CPU, by copying its tensors there and back. */
dp_boxed_kernel toy_run_on_cpu;

#endif
