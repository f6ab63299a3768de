#include "support/tools.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char path[64], *text;
static dp_profile *profile;

static void put_tools_away(void) {
    dp_set_trace(0);
    dp_set_trace_file(NULL);
    dp_set_trace_filter(NULL);
    dp_set_checks(0);
    dp_profile_destroy(dp_profile_stop());
    dp_profile_destroy(profile);
    profile = NULL;
    free(text);
    text = NULL;
    if (*path) unlink(path);
}

void use_tools(void) {
    after_each_case(put_tools_away);
}

const char *scratch_file(void) {
    snprintf(path, sizeof path, "scratch-%d.txt", getpid());
    return path;
}

const char *scratch_text(void) {
    FILE *file = fopen(scratch_file(), "r");
    assert_non_null(file);
    free(text);
    text = NULL;
    size_t size = 0;
    const bool is_empty = getdelim(&text, &size, '\0', file) < 0;
    fclose(file);
    return is_empty ? "" : text;
}

/* Not by strstr, whose check under AddressSanitizer reads all of a long text each time. */
int count_in(const char *whole, const char *words) {
    int count = 0;
    for (const size_t length = strlen(words); *whole; whole++)
        count += *whole == *words && strncmp(whole, words, length) == 0;
    return count;
}

void check_has(source_line where, const char *whole, const char *const *words) {
    if (!whole) fail_at(where, "there is no text");
    for (const char *rest = whole; *words; rest += strlen(*words++))
        if (!(rest = strstr(rest, *words)))
            fail_at(where, "\"%s\" is missing, or out of order, in:\n%.900s", *words, whole);
}

const dp_profile *stop_profile(void) {
    dp_profile_destroy(profile);
    assert_ok(profile = dp_profile_stop());
    return profile;
}

const dp_profile_row *find_row(const char *name) {
    const dp_profile_row *each;
    for (int i = 0; (each = dp_profile_row_at(profile, i)); i++)
        if (strcmp(each->name, name) == 0) break;
    return each;
}

const dp_profile_row *row(const char *name) {
    const dp_profile_row *found = find_row(name);
    if (!found) fail_at(HERE, "there is no row for %s in:\n%.900s", name, table_text(0, 0));
    return found;
}

const char *table_text(dp_row_order order, int row_limit) {
    assert_ok(dp_profile_write_table(profile, scratch_file(), order, row_limit));
    return scratch_text();
}

const char *timeline_text(void) {
    assert_ok(dp_profile_write_timeline(profile, scratch_file()));
    return scratch_text();
}
