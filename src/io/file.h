/* What reading and writing files have in common. Messages leave the path to dp_fail_in_file. */
#ifndef DP_IO_FILE_H
#define DP_IO_FILE_H

#include <libdispatch/kernel/error.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files hold numbers as memory does");

/* A name in a message. One from a file may be of any length. */
#define DP_QUOTED "'%.120s'"

/* Fails with "cannot <action>", and errno's reason. */
DP_COLD dp_status dp_fail_to(const char *action);

/* Puts `caller` and `path` in front of the current failure. */
DP_COLD dp_status dp_fail_in_file(const char *caller, const char *path);

/* Fails unless `mode`, from a struct stat, is a regular file's. */
dp_status dp_check_regular_file(unsigned mode);

/* All of the bytes, or an error. */
dp_status dp_read_at(int descriptor, int64_t offset, void *data, int64_t bytes);
dp_status dp_write_all(int descriptor, const void *data, int64_t bytes);

#endif
