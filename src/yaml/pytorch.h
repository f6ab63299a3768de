/* What an entry from PyTorch's native_functions.yaml has, and libdispatch lacks. */
#ifndef DP_YAML_PYTORCH_H
#define DP_YAML_PYTORCH_H

#include <libdispatch/kernel/base.h>

/* Fields that have no effect here. They end with NULL. */
extern DP_HIDDEN const char *const dp_ignored_fields[];

/* Whether the word is PyTorch's key for a backend that libdispatch lacks. */
bool dp_is_foreign_key(const char *word, size_t length);

/* As dp_find_key, and also by the other names that PyTorch has for our keys. */
bool dp_find_key_or_synonym(const char *word, size_t length, dp_key *key);

#endif
