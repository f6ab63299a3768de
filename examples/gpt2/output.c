#include "output.h"

#include "common.h"
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define WEIGHTS "model.safetensors"
#define CHECKPOINT "checkpoint.safetensors"

static bool has_file(const char *folder, const char *name) {
    char *path = path_in(folder, name);
    const bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

static void copy_file(const char *folder, const char *source, const char *name) {
    char *from_path = path_in(source, name), *to_path = path_in(folder, name), buffer[4096];
    FILE *from = fopen(from_path, "rb"), *to = from ? fopen(to_path, "wbx") : NULL;
    if (!to) err(EXIT_FAILURE, "%s", from ? to_path : from_path);
    for (size_t count; (count = fread(buffer, 1, sizeof buffer, from)) > 0;)
        if (fwrite(buffer, 1, count, to) != count) err(EXIT_FAILURE, "%s", to_path);
    if (ferror(from) || fclose(from) != 0) err(EXIT_FAILURE, "%s", from_path);
    if (fclose(to) != 0) err(EXIT_FAILURE, "%s", to_path);
    free(from_path);
    free(to_path);
}

/* The weights are saved in float32, whatever the source's were. */
static void write_config(const char *folder, const char *source) {
    char *from = path_in(source, "config.json"), *to = path_in(folder, "config.json");
    json_t *root = read_json(from);
    json_object_del(root, "dtype");
    json_object_del(root, "torch_dtype");
    if (json_dump_file(root, to, JSON_INDENT(2)) != 0) err(EXIT_FAILURE, "%s", to);
    json_decref(root);
    free(from);
    free(to);
}

/* Each is written once, after the checkpoint, which is what lets a run be resumed. */
static void add_missing_files(const char *folder, const char *source) {
    static const char *const companions[] = {
        "tokenizer.json",        "vocab.json",        "merges.txt",
        "tokenizer_config.json", "added_tokens.json", "special_tokens_map.json",
        "generation_config.json"};
    if (!has_file(folder, "config.json")) write_config(folder, source);
    for (size_t i = 0; i < sizeof companions / sizeof *companions; i++)
        if (has_file(source, companions[i]) && !has_file(folder, companions[i]))
            copy_file(folder, source, companions[i]);
}

/* The lock lasts to the end of the process. */
static DIR *lock(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing || access(folder, W_OK) != 0) err(EXIT_FAILURE, "%s", folder);
    if (flock(dup(dirfd(listing)), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        FAIL("%s: another run is writing there; give another folder", folder);
    return listing;
}

void output_create(const char *folder) {
    if (mkdir(folder, 0777) != 0 && errno != EEXIST) err(EXIT_FAILURE, "%s", folder);
    DIR *listing = lock(folder);
    if (has_file(folder, CHECKPOINT))
        FAIL("%s holds a run already; give --resume to go on with it, or another folder", folder);
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '.')
            FAIL("%s holds %s already; give a new folder, or an empty one", folder, entry->d_name);
    closedir(listing);
}

void output_save(const char *folder, const char *source, const model *net,
                 const dp_optimizer *optimizer, int64_t steps) {
    char *checkpoint = path_in(folder, CHECKPOINT), *weights = path_in(folder, WEIGHTS), count[24];
    snprintf(count, sizeof count, "%" PRId64, steps);
    check(dp_optimizer_save(optimizer, checkpoint, (const char *[]){"steps", count, NULL}));
    add_missing_files(folder, source);
    const parameter_list *all = &net->parameters;
    check(dp_safetensors_save(weights, (const char *const *)all->names, parameter_tensors(all),
                              (const char *[]){"format", "pt", NULL}, 0));
    free(checkpoint);
    free(weights);
}

int64_t output_resume(const char *folder, dp_optimizer *optimizer) {
    closedir(lock(folder));
    char *path = path_in(folder, CHECKPOINT);
    dp_safetensors *file = dp_safetensors_load(path, 0);
    check(dp_optimizer_load(optimizer, file));
    const char *const *metadata = dp_safetensors_metadata(file);
    while (*metadata && strcmp(*metadata, "steps") != 0) metadata += 2;
    const int64_t steps = *metadata ? strtoll(metadata[1], NULL, 10) : 0;
    if (steps <= 0) FAIL("%s: it does not say how many steps it follows", path);
    dp_safetensors_destroy(file);
    free(path);
    return steps;
}
