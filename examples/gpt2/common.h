/* What the programs' parts share. A failure ends the program, with a message. */
#ifndef GPT2_COMMON_H
#define GPT2_COMMON_H

#include <err.h>
#include <jansson.h>
#include <libdispatch/libdispatch.h>
#include <stdlib.h>

#define FAIL(...) errx(EXIT_FAILURE, __VA_ARGS__)

/* Bytes, which need not be UTF-8 and may include zeros. */
typedef struct text {
    const char *bytes;
    size_t length;
} text;

void check(dp_status status);

/* Zeroed memory, for `free`. */
void *allocate(size_t count, size_t size);

/* The path of a file in a folder, for `free`. */
char *path_in(const char *folder, const char *name);

/* A file that holds a JSON object. */
json_t *read_json(const char *path);

double seconds_now(void);
void flush_output(void);

#endif
