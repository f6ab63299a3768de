/* The limit that a container or a service manager puts on the process's CPU time. */
#ifndef DP_CPU_COMMON_CGROUP_H
#define DP_CPU_COMMON_CGROUP_H

#include <stdint.h>

/* The minimum quota of the process's cgroup and its ancestors, in processors, rounded up. Returns
 * INT64_MAX if no cgroup has a quota that can be read. */
int64_t dp_cpu_quota(void);

#endif
