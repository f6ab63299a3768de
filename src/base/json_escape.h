#ifndef DP_BASE_JSON_ESCAPE_H
#define DP_BASE_JSON_ESCAPE_H

#include <stdio.h>

/* Escapes any bytes for the inside of a JSON string. The result is also safe on a terminal and in
 * Graphviz's dot. Bytes that are not UTF-8 become U+FFFD. dp_json_escape truncates what does not
 * fit, and returns `to`. */
const char *dp_json_escape(char *to, size_t size, const char *text);
void dp_put_json_escaped(FILE *file, const char *text);

#endif
