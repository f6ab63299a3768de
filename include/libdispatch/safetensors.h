/* Named tensors in files of the safetensors format.
 *
 * Names and metadata are UTF-8. Metadata is a list of strings that ends with NULL: a key, its
 * value, the next key, and so on. In a build without Jansson, loading and saving are
 * DP_ERROR_UNSUPPORTED.
 */
#ifndef LIBDISPATCH_SAFETENSORS_H
#define LIBDISPATCH_SAFETENSORS_H

#include <libdispatch/error.h>
#include <libdispatch/value.h>

DP_BEGIN_C

/* What one file held. No scope owns it, and threads may read it at once. */
typedef struct dp_safetensors dp_safetensors;

/* Flags of dp_safetensors_load. */
enum { DP_SAFETENSORS_NO_MMAP = 1 /* read every tensor, so that none depends on the file */ };

/* Checks a file, and makes a contiguous CPU tensor of each entry. Writing to one never changes the
 * file. A tensor that is aligned in the file is mapped, and the others are read.
 *
 * A mapped file may be deleted or replaced, as dp_safetensors_save replaces it. But if it is
 * written in place its tensors may change, and if it is cut short then using them raises SIGBUS. */
DP_API DP_MUST_USE dp_safetensors *dp_safetensors_load(const char *path, unsigned flags);

/* Ends the lists below. Tensors that have other handles live on. NULL is ignored. */
DP_API void dp_safetensors_destroy(dp_safetensors *file);

/* A new handle to the tensor of that name. DP_ERROR_NOT_FOUND where dp_safetensors_has is false. */
DP_API DP_MUST_USE dp_tensor *dp_safetensors_get(const dp_safetensors *file, const char *name);
DP_API bool dp_safetensors_has(const dp_safetensors *file, const char *name);

/* Everything, borrowed from `file`, in the form that dp_safetensors_save takes. The names are in
 * strcmp's order and end with NULL, and the tensors are in the order of their names. */
DP_API const char *const *dp_safetensors_names(const dp_safetensors *file);
DP_API dp_tensors dp_safetensors_tensors(const dp_safetensors *file);
DP_API const char *const *dp_safetensors_metadata(const dp_safetensors *file);

/* Saves tensors, with any strides and on any devices, each under its one of `names`. `metadata` may
 * be NULL, and `flags` is 0. `path` holds the old file or the whole new one at every moment, and
 * the new one is on the disk when this succeeds. A symbolic link is followed, and permissions are
 * kept.
 */
DP_API DP_MUST_USE dp_status dp_safetensors_save(const char *path, const char *const *names,
                                                 dp_tensors tensors, const char *const *metadata,
                                                 unsigned flags);

DP_END_C

#endif
