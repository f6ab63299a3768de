#include "progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 30 };

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

progress progress_start(int epoch, int epochs) {
    return (progress){.epoch = epoch, .epochs = epochs, .started = seconds()};
}

void progress_show(const progress *line, double fraction, double loss) {
    const bool terminal = isatty(STDOUT_FILENO), done = fraction >= 1;
    if (!terminal && !done) return;

    printf("%sepoch %d/%d  ", terminal ? "\r" : "", line->epoch + 1, line->epochs);
    if (terminal) {
        putchar('[');
        for (int i = 0; i < BAR_WIDTH; i++) putchar(i < fraction * BAR_WIDTH ? '=' : ' ');
        printf("]  ");
    }
    printf("loss %.3f  %.2f s%s", loss, seconds() - line->started, done ? "\n" : "");
    fflush(stdout);
}
