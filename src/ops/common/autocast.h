#ifndef DP_OPS_COMMON_AUTOCAST_H
#define DP_OPS_COMMON_AUTOCAST_H

#include <libdispatch/internal/autocast.h>

/* Converts a call's arguments as autocast to `dtype` does on a device of `type`. The caller's scope
 * owns the new tensors. */
dp_status dp_cast_arguments(const dp_op *op, const dp_cast_policies *policies, dp_device_type type,
                            dp_dtype dtype, dp_value *arguments);

#endif
