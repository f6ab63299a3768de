/* JSON on standard output. `key` is NULL for an item of a list, and for the whole. */
#ifndef DISPATCHCTL_JSON_H
#define DISPATCHCTL_JSON_H

#include <stdbool.h>
#include <stdint.h>

/* `bracket` is '{' or '[', and then '}' or ']'. */
void json_open(const char *key, char bracket);
void json_close(char bracket);

/* A NULL text and a negative number are null. */
void json_text(const char *key, const char *text);
void json_number(const char *key, int64_t number);
void json_bool(const char *key, bool truth);

#endif
