/* The keys on which the library looks at any operator's arguments. No kernel has to, and a call
 * that does not carry the key pays nothing. */
#ifndef DP_DISPATCH_FALLBACKS_H
#define DP_DISPATCH_FALLBACKS_H

#include <libdispatch/kernel/op.h>

/* The operator's kernel on DP_KEY_READ_ONLY, on DP_KEY_CAPTURE, for a check that is on, or on
 * DP_KEY_AUTOCAST if it has no policy; NULL for any other key. */
const dp_kernel *dp_guard_on(const dp_op *op, dp_key key);

#endif
