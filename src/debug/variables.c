#include "debug/variables.h"

#include "base/error.h"
#include "base/json_escape.h"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *dp_getenv(const char *variable) {
    const char *value = secure_getenv(variable);
    return value && *value && strcmp(value, "0") != 0 ? value : NULL;
}

void dp_warn_invalid_variable(const char *variable, const char *value, const char *valid) {
    char escaped[128];
    fprintf(stderr, "libdispatch: %s=%s is ignored; it takes %s\n", variable,
            dp_json_escape(escaped, sizeof escaped, value), valid);
}

/* `%p` stands for the process's number. */
static void expand(dp_path *to, const char *from, size_t length) {
    for (const char *end = from + length; from < end; from++) {
        const bool is_mark = from[0] == '%' && from + 1 < end && from[1] == 'p';
        if (is_mark) dp_append(to->text, sizeof to->text, "%d", getpid());
        else dp_append(to->text, sizeof to->text, "%c", *from);
        from += is_mark;
    }
}

bool dp_read_path(dp_path *to, const char *value, size_t length) {
    *to->text = '\0';
    if (value && *value != '/' && getcwd(to->text, sizeof to->text - 1))
        dp_append(to->text, sizeof to->text, "/");
    if (value) expand(to, value, length);
    return value != NULL;
}

bool dp_read_path_from(dp_path *to, const char *variable) {
    const char *value = dp_getenv(variable);
    return dp_read_path(to, value, value ? strlen(value) : 0);
}

size_t dp_next_item(const char **item, size_t length) {
    *item += length + strspn(*item + length, ", ");
    length = strcspn(*item, ",");
    while (length > 0 && (*item)[length - 1] == ' ') length--;
    return length;
}

int dp_index_among(const char *item, size_t length, const char *const *words) {
    for (int i = 0; words[i]; i++)
        if (strlen(words[i]) == length && memcmp(item, words[i], length) == 0) return i;
    return -1;
}
