#ifndef DP_CPU_COMMON_TRANSPOSED_LOOPS_H
#define DP_CPU_COMMON_TRANSPOSED_LOOPS_H

#include <libdispatch/kernel/cpu.h>

/* Covers the iterator as dp_cpu_for_each_run does. If inputs are transposed, the task gets copies
 * of their elements, and an iterator in which they are adjacent. */
dp_status dp_cpu_for_each_turned_run(const dp_iter *iter, dp_run_task *task, const void *context);

#endif
