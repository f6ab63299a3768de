/* Note [Released entries]
 * A file that reroutes a built-in operator may be a copy of that operator's whole entry, or of all
 * of ops.yaml. Such a file must still load after a release has changed how the operator is built.
 * So the loader knows what the compiled fields of each released entry were, and can tell them from
 * an edit, which it refuses. */
#ifndef DP_YAML_RELEASED_H
#define DP_YAML_RELEASED_H

#include "yaml/listing.h"

/* Whether the entry is a built-in operator's, with its compiled fields as a release had them. */
bool dp_is_released_entry(const dp_entry *entry);

/* For an operator that no longer exists: whether it was internal, and the entry neither edits nor
 * reroutes it. */
bool dp_is_unchanged_internal_entry(const dp_entry *entry);

#endif
