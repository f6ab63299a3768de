/* The parts of a schema that say what values a parameter takes: its type and its default. */
#ifndef DP_DISPATCH_SCHEMA_PARAMETER_H
#define DP_DISPATCH_SCHEMA_PARAMETER_H

#include "base/arena.h"
#include "dispatch/schema/tokens.h"
#include <libdispatch/kernel/op.h>

/* These read `Type name=default`, and `Type` with or without a name. */
dp_parameter dp_read_argument(dp_tokens *tokens, dp_arena *arena);
dp_parameter dp_read_result(dp_tokens *tokens, dp_arena *arena);

#endif
