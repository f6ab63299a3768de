/* The library's own boxed fallbacks, which look at any operator's arguments so that no kernel has
 * to. A call that does not carry a fallback's key pays nothing for it. */
#ifndef DP_DISPATCH_FALLBACKS_H
#define DP_DISPATCH_FALLBACKS_H

#include <libdispatch/kernel/op.h>

/* The built-in fallback for DP_KEY_READ_ONLY, for DP_KEY_CAPTURE, for a debugging check that is on,
 * or for DP_KEY_AUTOCAST if the operator has no autocast policy. NULL for any other key. */
const dp_kernel *dp_built_in_fallback(const dp_op *op, dp_key key);

#endif
