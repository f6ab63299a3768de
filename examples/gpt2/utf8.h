/* A token may end in the middle of a character, and a prompt may be any bytes at all. */
#ifndef GPT2_UTF8_H
#define GPT2_UTF8_H

#include "common.h"

#include <stdio.h>

/* The number of bytes at the start that are whole, valid characters. */
size_t utf8_valid_length(text input);

/* Writes to standard output, as UTF-8: a character once it is whole, and U+FFFD for what is none.
 * All zeros is a new printer. */
typedef struct utf8_printer {
    unsigned char pending[4];
    size_t count;
    FILE *copy; /* gets the same, unless it is NULL */
} utf8_printer;

void utf8_print(utf8_printer *printer, text output);
void utf8_finish(utf8_printer *printer);

#endif
