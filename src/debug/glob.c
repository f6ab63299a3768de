#include "debug/glob.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST = 256 };

static bool matches(const char *name, const char *glob) {
    const char *colons = strstr(name, "::");
    if (colons && !strchr(glob, ':') && fnmatch(glob, colons + 2, 0) == 0) return true;
    return fnmatch(glob, name, 0) == 0;
}

bool dp_name_matches(const char *name, const char *globs) {
    char stem[LONGEST], glob[LONGEST];
    snprintf(stem, sizeof stem, "%.*s", (int)strcspn(name, "."), name);
    for (size_t length; *(globs += strspn(globs, ", ")); globs += length) {
        length = strcspn(globs, ", ");
        snprintf(glob, sizeof glob, "%.*s", (int)length, globs);
        if (matches(name, glob) || matches(stem, glob)) return true;
    }
    return false;
}
