/* The limit that a container or a service manager puts on the process's CPU time. */
#ifndef DP_CPU_COMMON_CGROUP_H
#define DP_CPU_COMMON_CGROUP_H

#include <stdint.h>

/* The least quota of the process's cgroup and those above it, in processors, rounded up.
 * INT64_MAX if none has one, or none can be read. */
int64_t dp_cpu_quota(void);

#endif
