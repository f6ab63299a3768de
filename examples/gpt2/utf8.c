#include "utf8.h"

static const char REPLACEMENT[] = "\xef\xbf\xbd";

/* Of the character that starts with this byte; 0 if none does. */
static size_t length_of(unsigned char lead) {
    if (lead < 0x80) return 1;
    if (lead < 0xc2 || lead > 0xf4) return 0;
    return lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
}

/* The narrower ranges rule out overlong forms, surrogates, and what lies beyond U+10FFFF. */
static bool may_follow(unsigned char lead, size_t place, unsigned char byte) {
    if (byte < 0x80 || byte > 0xbf) return false;
    if (place > 1) return true;
    if (lead == 0xe0 || lead == 0xed) return (byte >= 0xa0) == (lead == 0xe0);
    if (lead == 0xf0 || lead == 0xf4) return (byte >= 0x90) == (lead == 0xf0);
    return true;
}

size_t utf8_valid_length(text input) {
    const unsigned char *bytes = (const unsigned char *)input.bytes;
    size_t valid = 0;
    while (valid < input.length) {
        const size_t length = length_of(bytes[valid]);
        if (length == 0 || length > input.length - valid) return valid;
        for (size_t place = 1; place < length; place++)
            if (!may_follow(bytes[valid], place, bytes[valid + place])) return valid;
        valid += length;
    }
    return valid;
}

/* A failure stays in the stream's error flag. */
static void emit(utf8_printer *printer, const void *bytes, size_t length) {
    (void)fwrite(bytes, 1, length, stdout);
    if (printer->copy) (void)fwrite(bytes, 1, length, printer->copy);
    printer->count = 0;
}

void utf8_print(utf8_printer *printer, text output) {
    for (size_t i = 0; i < output.length; i++) {
        const unsigned char byte = (unsigned char)output.bytes[i];
        if (printer->count && !may_follow(printer->pending[0], printer->count, byte))
            utf8_finish(printer);
        printer->pending[printer->count++] = byte;
        const size_t length = length_of(printer->pending[0]);
        if (length == 0) utf8_finish(printer);
        else if (printer->count == length) emit(printer, printer->pending, length);
    }
}

void utf8_finish(utf8_printer *printer) {
    if (printer->count) emit(printer, REPLACEMENT, sizeof REPLACEMENT - 1);
}
