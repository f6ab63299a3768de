/* The command line. */
#ifndef MLP_SETTINGS_H
#define MLP_SETTINGS_H

#include <libdispatch/libdispatch.h>

#define DEFAULT_FOLDER "/usr/share/datasets/fashion-mnist"
enum { EXIT_USAGE = 2 };

typedef struct settings {
    dp_device device;
    const char *folder;
    dp_dtype products; /* under autocast; DP_ANY_DTYPE without it */
    int epochs;
    bool uses_graph;
    bool is_in_job; /* mpirun has started this process */
    double timeout;
} settings;

/* Ends the program after --help, and with a message after a mistake. */
settings settings_parse(int argc, char **argv);

/* These read the values of --device and --epochs. A NULL name asks for the best device there is. */
dp_device choose_device(const char *name);
int parse_epochs(const char *text);

#endif
