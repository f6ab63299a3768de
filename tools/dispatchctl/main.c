/* dispatchctl: looks into the registry of operators, and inspects and runs exported programs. */
#include "base/suggest.h"
#include "commands.h"
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "usage: dispatchctl [OPTION]... COMMAND\n"
    "\n"
    "commands:\n"
    "  list [GLOB]          the operators, or those that match\n"
    "  show OP              its schema, documentation and table, and the kernels that are covered\n"
    "  explain OP [KEY]...  the kernels that would run, and why, for arguments with these keys,\n"
    "                       such as CPU (the default), CUDA or AutogradCUDA\n"
    "  info                 the instruction set, the BLAS, the threads and the devices\n"
    "  inspect FILE.pt2     an exported program's inputs, outputs, size and operators\n"
    "  run FILE.pt2         runs it, and times it\n"
    "\n"
    "options:\n"
    "  --plugin FILE        load a plugin first; may be repeated\n"
    "  --ops FILE           apply a YAML file first, as DISPATCH_OPS does; may be repeated\n"
    "  --json               answer in JSON\n"
    "  -h, --help           print this\n"
    "\n"
    "options of run:\n"
    "  --input FILE         safetensors with each input, under its name or its number from 0;\n"
    "                       by default the inputs are made up, in the sizes of the export\n"
    "  --output FILE        safetensors to write, with the outputs of the first run\n"
    "  --device DEVICE      cpu (the default), cuda or cuda:N\n"
    "  --runs N             how many times to run it; by default 20, or for 2 seconds\n";

static const struct command {
    const char *name, *takes;
    dp_status (*run)(request asked);
    int least_words, most_words;
} commands[] = {
    {"list", "one GLOB at most; quote it, so that the shell leaves it alone", list_operators, 0, 1},
    {"show", "one OP", show_operator, 1, 1},
    {"explain", "an OP, and then keys", explain_call, 1, INT_MAX},
    {"info", "nothing", describe_machine, 0, 0},
    {"inspect", "one FILE.pt2", inspect_program, 1, 1},
    {"run", "one FILE.pt2", run_program, 1, 1},
};

static int fail(int status) {
    fprintf(stderr, "dispatchctl: %s\n", dp_error_message());
    return status;
}

/* dlopen would not look in this folder for a bare name, and a user expects it to. */
static dp_status load_plugin(const char *name) {
    char path[PATH_MAX];
    const bool is_here = !strchr(name, '/') && access(name, F_OK) == 0;
    snprintf(path, sizeof path, "%s%s", is_here ? "./" : "", name);
    return dp_load_plugin(path);
}

static bool is_option(const char *word, const char *name) {
    return strncmp(word, name, strlen(name)) == 0 && strcspn(word, "=") == strlen(name);
}

static int refuse_option(const char *word) {
    static const char *const names[] = {"--plugin", "--ops",    "--json",   "--help",
                                        "--input",  "--output", "--device", "--runs"};
    dp_suggestion suggestion = {.word = word, .length = strcspn(word, "=")};
    for (int i = 0; i < DP_COUNT(names); i++) dp_consider_name(&suggestion, names[i]);
    dp_set_error(DP_ERROR_ARGUMENT, "unknown option '%s'%s", word,
                 suggestion.best ? dp_suggestion_text(&suggestion).text : "; see --help");
    return fail(EXIT_USAGE);
}

/* Where an option of `run` is kept; NULL for any other word. */
static const char **place_for(request *asked, const char *word) {
    if (is_option(word, "--input")) return &asked->input;
    if (is_option(word, "--output")) return &asked->output;
    if (is_option(word, "--device")) return &asked->device;
    return is_option(word, "--runs") ? &asked->runs : NULL;
}

/* Carries out the options, and moves the other words to the front. Returns an exit status. */
static int read_options(char **words, request *asked) {
    char **kept = asked->words = words;
    for (; *words; words++) {
        const char *word = *words, **place = place_for(asked, word);
        const bool is_plugin = is_option(word, "--plugin");
        if (*word != '-') {
            *kept++ = *words;
        } else if (strcmp(word, "--json") == 0) {
            asked->wants_json = true;
        } else if (place || is_plugin || is_option(word, "--ops")) {
            const char *equals = strchr(word, '='), *value = equals ? equals + 1 : *++words;
            if (!value)
                dp_set_error(DP_ERROR_ARGUMENT, "%s takes a %s", word, place ? "value" : "FILE");
            if (!value) return fail(EXIT_USAGE);
            if (place) *place = value;
            else if ((is_plugin ? load_plugin(value) : dp_load_ops(value)) != DP_OK)
                return fail(EXIT_FAILURE);
        } else {
            return refuse_option(word);
        }
    }
    *kept = NULL;
    return EXIT_SUCCESS;
}

static int run_command(request asked) {
    const char *name = *asked.words++;
    int count = 0;
    while (asked.words[count]) count++;
    dp_suggestion suggestion = {.word = name, .length = strlen(name)};
    for (const struct command *each = commands; each < commands + DP_COUNT(commands); each++) {
        dp_consider_name(&suggestion, each->name);
        if (strcmp(name, each->name) != 0) continue;
        if (each->run != run_program &&
            (asked.input || asked.output || asked.device || asked.runs)) {
            dp_set_error(DP_ERROR_ARGUMENT,
                         "--input, --output, --device and --runs are only for run");
            return fail(EXIT_USAGE);
        }
        if (count >= each->least_words && count <= each->most_words)
            return each->run(asked) == DP_OK ? EXIT_SUCCESS : fail(EXIT_FAILURE);
        dp_set_error(DP_ERROR_ARGUMENT, "%s takes %s", name, each->takes);
        return fail(EXIT_USAGE);
    }
    dp_set_error(DP_ERROR_ARGUMENT, "unknown command '%s'%s", name,
                 suggestion.best ? dp_suggestion_text(&suggestion).text : "; see --help");
    return fail(EXIT_USAGE);
}

static int run(char **words) {
    for (char **each = words; *each; each++)
        if (strcmp(*each, "--help") == 0 || strcmp(*each, "-h") == 0 ||
            (each == words && strcmp(*each, "help") == 0))
            return fputs(usage, stdout) < 0;
    request asked = {0};
    const int status = read_options(words, &asked);
    if (status != EXIT_SUCCESS) return status;
    if (*asked.words) return run_command(asked);
    fputs(usage, stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    const int status = run(argv + (argc > 0));
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    dp_set_error(DP_ERROR_FILE, "cannot write the answer: %s", strerror(errno));
    return fail(EXIT_FAILURE);
}
