#include "base/json_escape.h"

#include <stdbool.h>
#include <string.h>

enum { LONGEST_ESCAPE = sizeof "\\u0000" };

/* Of the UTF-8 character at `text`; 0 if it is cut short, overlong, a surrogate or too large. */
static int character_length(const unsigned char *text) {
    if (*text < 0x80) return 1;
    const int length = 2 + (*text >= 0xe0) + (*text >= 0xf0);
    unsigned code = *text & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    static const unsigned least[] = {[2] = 0x80, 0x800, 0x10000};
    const bool is_valid = *text >= 0xc2 && *text <= 0xf4 && code >= least[length] &&
                          code <= 0x10ffff && code >> 11 != 0xd800 >> 11;
    return is_valid ? length : 0;
}

/* Escapes one character, and returns where the next starts. */
static const char *json_escape_one(char *to, const char *text) {
    const unsigned char byte = (unsigned char)*text;
    const int length = character_length((const unsigned char *)text);
    if (length == 0) snprintf(to, LONGEST_ESCAPE, "\xef\xbf\xbd");
    else if (byte == '"' || byte == '\\') snprintf(to, LONGEST_ESCAPE, "\\%c", byte);
    else if (byte == '\n') snprintf(to, LONGEST_ESCAPE, "\\n");
    else if (byte < ' ' || byte == 0x7f) snprintf(to, LONGEST_ESCAPE, "\\u%04x", byte);
    else *(char *)mempcpy(to, text, (size_t)length) = '\0';
    return text + (length ? length : 1);
}

const char *dp_json_escape(char *to, size_t size, const char *text) {
    *to = '\0';
    for (char *end = to; *text && end + LONGEST_ESCAPE <= to + size; end += strlen(end))
        text = json_escape_one(end, text);
    return to;
}

void dp_put_json_escaped(FILE *file, const char *text) {
    for (char escaped[LONGEST_ESCAPE]; *text; fputs(escaped, file))
        text = json_escape_one(escaped, text);
}
