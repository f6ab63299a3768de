/* Each command prints its answer, or sets the library's error. */
#ifndef DISPATCHCTL_COMMANDS_H
#define DISPATCHCTL_COMMANDS_H

#include <libdispatch/kernel.h>
#include <libdispatch/libdispatch.h>

typedef struct request {
    bool wants_json;
    const char *input, *output, *device, *runs; /* the options of `run`, or NULL */
    char **words;                               /* after the command's name; they end with NULL */
} request;

dp_status list_operators(request asked);
dp_status show_operator(request asked);
dp_status explain_call(request asked);
dp_status describe_machine(request asked);
dp_status inspect_program(request asked);
dp_status run_program(request asked);

#endif
