/* The command line. */
#ifndef CNN_SETTINGS_H
#define CNN_SETTINGS_H

#include <libdispatch/libdispatch.h>

typedef struct cnn_settings {
    dp_device device;
    const char *folder;
    int epochs;
} cnn_settings;

/* Ends the program after --help, and with a message after a mistake. */
cnn_settings cnn_settings_parse(int argc, char **argv);

#endif
