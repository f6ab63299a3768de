/* Reading the header and the tensors of one open file. */
#ifndef DP_IO_SAFETENSORS_CONTENTS_H
#define DP_IO_SAFETENSORS_CONTENTS_H

#include "io/safetensors/format.h"
#include "io/source.h"

dp_status dp_read_header(dp_header *header, dp_arena *arena, const dp_source *from);

/* Sets `tensor` to a handle that no scope owns, which is the caller's even if this then fails. */
dp_status dp_load_tensor(dp_tensor **tensor, const dp_source *from, const dp_header *header,
                         const dp_stored_tensor *entry);

#endif
