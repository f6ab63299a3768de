/* One line for each epoch. On a terminal it is a bar that fills; in a log it is written once. */
#ifndef MLP_PROGRESS_H
#define MLP_PROGRESS_H

typedef struct progress {
    int epoch, epochs; /* `epoch` counts from 0 */
    double started;    /* in seconds */
} progress;

progress progress_start(int epoch, int epochs);

/* `fraction` is how much of the epoch is done. At 1 the line ends. */
void progress_show(const progress *line, double fraction, double loss);

#endif
