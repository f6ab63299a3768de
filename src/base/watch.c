#include "base/watch.h"

#include "base/hooks.h"

unsigned dp_watching = DP_WATCH_UNREAD;

void dp_note_watched_path(const char *words) {
    dp_hooks.note_path(words);
}
