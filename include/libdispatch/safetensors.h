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

/* The tensors of one file, or of one model's shards. No scope owns this object, and several threads
 * may read it at once. */
typedef struct dp_safetensors dp_safetensors;

/* The ways to load, of which dp_safetensors_load takes one. */
enum {
    DP_SAFETENSORS_NO_MMAP = 1, /* reads the tensors, as flags of 0 do */
    /* Maps the tensors into memory where it can. Use it only for a file that nothing will write in
     * place: such a write changes the tensors, and using them after the file is truncated raises
     * SIGBUS. The file may still be deleted, or replaced as dp_safetensors_save replaces it. */
    DP_SAFETENSORS_MMAP = 2,
};

/* Checks a file, and makes a contiguous CPU tensor of each entry. Writing to a loaded tensor never
 * changes the file. `path` may also be an index of shards, such as model.safetensors.index.json. */
DP_API DP_MUST_USE dp_safetensors *dp_safetensors_load(const char *path, unsigned flags);

/* Frees `file`, and the lists that the functions below return. Tensors that have other handles stay
 * valid. NULL is ignored. */
DP_API void dp_safetensors_destroy(dp_safetensors *file);

/* A new handle to the tensor of that name. DP_ERROR_NOT_FOUND where dp_safetensors_has is false,
 * and DP_ERROR_UNSUPPORTED for a dtype that libdispatch lacks, or too many dimensions. */
DP_API DP_MUST_USE dp_tensor *dp_safetensors_get(const dp_safetensors *file, const char *name);
DP_API bool dp_safetensors_has(const dp_safetensors *file, const char *name);

/* All names, tensors and metadata, borrowed from `file`, as dp_safetensors_save takes them. The
 * names are in strcmp's order and end with NULL, and the tensors are in the order of their names.
 * If a tensor is unsupported, the names still include it, and dp_safetensors_tensors fails. */
DP_API const char *const *dp_safetensors_names(const dp_safetensors *file);
DP_API dp_tensors dp_safetensors_tensors(const dp_safetensors *file);
DP_API const char *const *dp_safetensors_metadata(const dp_safetensors *file);

/* Saves tensors, with any strides and on any devices, each under the name at the same index of
 * `names`. `metadata` may be NULL, and `flags` is 0. `path` holds the old file or the whole new one
 * at every moment, and the new one is on the disk when this succeeds. A symbolic link is followed,
 * and permissions are kept. */
DP_API DP_MUST_USE dp_status dp_safetensors_save(const char *path, const char *const *names,
                                                 dp_tensors tensors, const char *const *metadata,
                                                 unsigned flags);

DP_END_C

#endif
