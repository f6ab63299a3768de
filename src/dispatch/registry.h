#ifndef DP_DISPATCH_REGISTRY_H
#define DP_DISPATCH_REGISTRY_H

#include <libdispatch/kernel/registry.h>

/* A number above that of everything registered so far, and below that of everything to come. */
uint64_t dp_next_serial(void);

/* Takes away the operators and kernels that this thread has registered since it took `mark` from
 * dp_next_serial. Modes and backends stay. */
void dp_roll_back(uint64_t mark);

#endif
