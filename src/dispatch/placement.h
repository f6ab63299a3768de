#ifndef DP_DISPATCH_PLACEMENT_H
#define DP_DISPATCH_PLACEMENT_H

#include <libdispatch/kernel/glue.h>

DP_COLD dp_status dp_fail_on_devices(const char *name, dp_device device, const char *other_name,
                                     dp_device other);

#endif
