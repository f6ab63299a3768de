/* Writing a file so that its path holds the old one or the whole new one, whatever happens. */
#ifndef DP_IO_REPLACE_H
#define DP_IO_REPLACE_H

#include <libdispatch/error.h>

typedef dp_status dp_file_writer(int descriptor, const void *context);

/* Has `writer` put `bytes` into a new file, and gives that the place of the file at `path`, if
 * there is one, with its owner and permissions. Follows symbolic links. Refuses what is not a
 * regular file, and a file that the caller could not write to. */
dp_status dp_replace_file(const char *path, int64_t bytes, dp_file_writer *writer,
                          const void *context);

#endif
