#ifndef DP_DISPATCH_DEVICE_CHECK_H
#define DP_DISPATCH_DEVICE_CHECK_H

#include <libdispatch/internal/glue.h>

DP_COLD dp_status dp_fail_on_devices(const char *name, dp_device device, const char *other_name,
                                     dp_device other);

#endif
