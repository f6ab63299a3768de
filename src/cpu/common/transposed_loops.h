#ifndef DP_CPU_COMMON_TRANSPOSED_LOOPS_H
#define DP_CPU_COMMON_TRANSPOSED_LOOPS_H

#include <libdispatch/kernel/cpu.h>

/* As dp_cpu_for_each_run, but transposed inputs go through a tiled transpose. The task gets copies
 * of their elements, and an iterator in which those elements are adjacent. */
dp_status dp_cpu_for_each_run_transposing(const dp_iter *iter, dp_run_task *task,
                                          const void *context);

#endif
