/* Files for the safetensors tests, in a temporary folder that is the program's current one. */
#ifndef DP_TESTS_SAFETENSORS_FILES_H
#define DP_TESTS_SAFETENSORS_FILES_H

#include "support/tensors.h"

#include <libdispatch/safetensors.h>

#define PATH "t.safetensors"

void empty_folder(void);

/* The names in a folder, sorted, with spaces between. Valid until the next call. */
const char *listing(const char *folder);

/* Writes PATH as given, but for a ' in `header`, which stands for a ". */
void write_file(const char *header, const void *data, size_t bytes);

void write_text(const char *path, const char *text);

/* Both lists end with NULL. */
void assert_strings(const char *const *actual, const char *const *expected);

/* Saves all that a file held. */
dp_status save_all(const char *path, const dp_safetensors *file);

/* A file of one tensor, whose name is "x". */
dp_status save_x(const char *path, const dp_tensor *x);
dp_tensor *load_x(const char *path);
dp_tensor *map_x(const char *path);

/* Whether any of this process's memory is a mapping of PATH. */
bool is_mapped(void);

#endif
