/* Chats with a model that export.py wrote. Each line of standard input is a message. */
#include "conversation.h"
#include "options.h"
#include "utf8.h"

#include <getopt.h>
#include <string.h>
#include <unistd.h>

static const char USAGE[] =
    "usage: chat [options] MODEL.pt2\n"
    "\n"
    "Replies to each line of standard input, always with the likeliest token.\n"
    "\n"
    "  --device NAME  cpu or cuda (default: the GPU, if there is one)\n"
    "  --tokens N     the most tokens in a reply (default: 512)\n"
    "  --help         show this text\n";

/* A line without its end, or the mark that Windows puts at the start of a file. */
static text message_in(const char *line, size_t length) {
    const size_t start = strncmp(line, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    while (length > start && (line[length - 1] == '\n' || line[length - 1] == '\r')) length--;
    if (utf8_valid_length((text){line, length}) < length) FAIL("standard input is not UTF-8 text");
    return (text){line + start, length - start};
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {.name = "device", .has_arg = required_argument, .val = 'd'},
        {.name = "tokens", .has_arg = required_argument, .val = 'n'},
        {.name = "help", .val = 'h'},
        {0},
    };
    const char *device = NULL;
    int64_t most = 512;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'd': device = optarg; break;
        case 'n': most = parse_integer("--tokens", optarg, 1, INT32_MAX); break;
        case 'h': fputs(USAGE, stdout); return EXIT_SUCCESS;
        default: fputs(USAGE, stderr); return EXIT_USAGE;
        }
    }
    if (argc - optind != 1) errx(EXIT_USAGE, "it takes one .pt2 file; see --help");

    conversation *talk = conversation_start(argv[optind], choose_device(device));
    char *line = NULL;
    for (size_t room = 0;;) {
        if (isatty(STDIN_FILENO)) fputs("> ", stderr);
        const ssize_t length = getline(&line, &room, stdin);
        if (length < 0) break;
        const text message = message_in(line, (size_t)length);
        if (message.length) conversation_reply(talk, message, most);
    }
    if (!feof(stdin)) err(EXIT_FAILURE, "standard input");
    free(line);
    conversation_free(talk);
}
