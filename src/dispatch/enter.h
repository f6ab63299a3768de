#ifndef DP_DISPATCH_ENTER_H
#define DP_DISPATCH_ENTER_H

#include <libdispatch/kernel/op.h>

/* Runs `context.kernel`, of any kind, with checked arguments. */
dp_boxed_kernel dp_enter_kernel;

#endif
