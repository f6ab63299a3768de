#ifndef DP_DEBUG_GLOB_H
#define DP_DEBUG_GLOB_H

#include <stdbool.h>

/* Whether an operator's full name matches one of some globs, which commas separate. A glob may
 * leave out the namespace and the overload. */
bool dp_name_matches(const char *name, const char *globs);

#endif
