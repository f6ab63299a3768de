/* The values of options. A mistake ends the program, with a message. */
#ifndef GPT2_OPTIONS_H
#define GPT2_OPTIONS_H

#include "common.h"

enum { EXIT_USAGE = 2 };

/* NULL asks for the best device there is. */
dp_device choose_device(const char *name);

dp_dtype parse_dtype(const char *name);
int64_t parse_integer(const char *option, const char *digits, int least, int64_t most);

/* A number from 0 to `most`. */
double parse_number(const char *option, const char *digits, int most);

#endif
