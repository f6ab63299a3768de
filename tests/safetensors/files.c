#include "files.h"

#include <dirent.h>
#include <err.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char home[] = "/tmp/libdispatch-test-XXXXXX";

static int remove_entry(const char *path, DP_UNUSED const struct stat *status, DP_UNUSED int kind,
                        struct FTW *place) {
    return place->level ? remove(path) : 0;
}

void empty_folder(void) {
    if (nftw(home, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0) err(EXIT_FAILURE, "%s", home);
}

__attribute__((constructor)) static void enter_folder(void) {
    if (!mkdtemp(home) || chdir(home) != 0) err(EXIT_FAILURE, "%s", home);
}

__attribute__((destructor)) static void remove_folder(void) {
    empty_folder();
    rmdir(home);
}

const char *listing(const char *folder) {
    static char text[1024];
    struct dirent **entries;
    const int count = scandir(folder, &entries, NULL, alphasort);
    assert_true(count >= 2);
    text[0] = '\0';
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        const size_t used = strlen(text);
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            snprintf(text + used, sizeof text - used, "%s%s", used ? " " : "", name);
        free(entries[i]);
    }
    free(entries);
    return text;
}

void write_file(const char *header, const void *data, size_t bytes) {
    unlink(PATH); /* an earlier one may still be mapped */
    FILE *file = fopen(PATH, "wb");
    assert_non_null(file);
    const uint64_t length = strlen(header);
    assert_int_equal(fwrite(&length, sizeof length, 1, file), 1);
    for (const char *c = header; *c; c++) putc(*c == '\'' ? '"' : *c, file);
    assert_int_equal(fwrite(data, 1, bytes, file), bytes);
    assert_int_equal(fclose(file), 0);
}

void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

void assert_strings(const char *const *actual, const char *const *expected) {
    for (; *expected; actual++, expected++) {
        assert_non_null(*actual);
        assert_string_equal(*actual, *expected);
    }
    assert_null(*actual);
}

dp_status save_all(const char *path, const dp_safetensors *file) {
    return dp_safetensors_save(path, dp_safetensors_names(file), dp_safetensors_tensors(file),
                               dp_safetensors_metadata(file), 0);
}

dp_status save_x(const char *path, const dp_tensor *x) {
    return dp_safetensors_save(path, WORDS("x"), DP_TENSORS(x), NULL, 0);
}

static dp_tensor *x_of(dp_safetensors *file) {
    dp_tensor *x = dp_safetensors_get(file, "x");
    dp_safetensors_destroy(file);
    return x;
}

dp_tensor *load_x(const char *path) {
    return x_of(dp_safetensors_load(path, 0));
}

dp_tensor *map_x(const char *path) {
    return x_of(dp_safetensors_load(path, DP_SAFETENSORS_MMAP));
}

bool is_mapped(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    bool found = false;
    for (char line[1024]; fgets(line, sizeof line, maps);) found |= strstr(line, "/" PATH) != NULL;
    fclose(maps);
    return found;
}
