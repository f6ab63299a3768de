#ifndef DP_CPU_TURN_H
#define DP_CPU_TURN_H

#include <libdispatch/kernel/cpu.h>

/* Covers the iterator as dp_cpu_for_each_run does if an input is transposed, and otherwise returns
 * false. The task gets copies of such inputs' elements, and an iterator in which they are adjacent.
 */
bool dp_cpu_for_each_turned_run(const dp_iter *iter, dp_run_task *task, const void *context);

#endif
