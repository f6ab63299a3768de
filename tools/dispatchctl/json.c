#include "json.h"

#include "base/json_escape.h"
#include <inttypes.h>
#include <stdbool.h>

static int depth;
static bool is_first = true; /* in its object or list */

static void begin(const char *key) {
    if (depth > 0) printf("%s\n%*s", is_first ? "" : ",", 2 * depth, "");
    if (key) printf("\"%s\": ", key);
    is_first = false;
}

void json_open(const char *key, char bracket) {
    begin(key);
    putchar(bracket);
    depth++;
    is_first = true;
}

void json_close(char bracket) {
    depth--;
    if (!is_first) printf("\n%*s", 2 * depth, "");
    printf("%c%s", bracket, depth == 0 ? "\n" : "");
    is_first = false;
}

void json_text(const char *key, const char *text) {
    begin(key);
    fputs(text ? "\"" : "null", stdout);
    if (!text) return;
    dp_put_json_escaped(stdout, text);
    putchar('"');
}

void json_number(const char *key, int64_t number) {
    begin(key);
    if (number < 0) fputs("null", stdout);
    else printf("%" PRId64, number);
}

void json_bool(const char *key, bool truth) {
    begin(key);
    fputs(truth ? "true" : "false", stdout);
}
