#ifndef DP_BASE_JSON_ESCAPE_H
#define DP_BASE_JSON_ESCAPE_H

#include <stdio.h>

/* Any bytes as the inside of a JSON string, which is also safe on a terminal and in dot. Bytes that
 * are not UTF-8 become U+FFFD. The first cuts what does not fit, and returns `to`. */
const char *dp_escape_text(char *to, size_t size, const char *text);
void dp_put_escaped(FILE *file, const char *text);

#endif
