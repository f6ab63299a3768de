/* An IDX file is a magic number, a size for each dimension, and then the elements. The numbers are
 * 32-bit and big-endian. zlib reads plain files as well as gzipped ones. */
#include "dataset.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { MAGIC_OF_BYTES = 0x0800 /* plus the number of dimensions */ };

typedef struct idx_file {
    gzFile stream;
    char path[PATH_MAX];
} idx_file;

/* Reads up to `size` bytes, and says whether all were there. */
static bool try_read(idx_file *file, void *bytes, size_t size) {
    const size_t got = gzfread(bytes, 1, size, file->stream);
    int status;
    const char *problem = gzerror(file->stream, &status);
    if (status != Z_OK) errx(EXIT_FAILURE, "cannot read %s", problem); /* it names the file */
    return got == size;
}

static uint32_t read_number(idx_file *file) {
    uint8_t bytes[4];
    if (!try_read(file, bytes, sizeof bytes))
        errx(EXIT_FAILURE, "%s ends inside its header", file->path);
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

/* Opens a file and reads its header as far as the first size, which it returns. */
static int64_t open_idx(idx_file *file, const char *folder, const char *part, const char *kind,
                        unsigned dimensions) {
    char name[64];
    snprintf(name, sizeof name, "%s-%s-idx%u-ubyte", part, kind, dimensions);
    static const char *const suffixes[] = {"", ".gz"};
    file->stream = NULL;
    for (int i = 0; i < 2 && !file->stream; i++) {
        snprintf(file->path, sizeof file->path, "%s/%s%s", folder, name, suffixes[i]);
        file->stream = gzopen(file->path, "rb");
        if (!file->stream && errno != ENOENT) err(EXIT_FAILURE, "cannot open %s", file->path);
    }
    if (!file->stream)
        errx(EXIT_FAILURE,
             "there is no %s or %s.gz in %s\n"
             "Install the package dataset-fashion-mnist, or name the files' folder with --data.",
             name, name, folder);

    if (read_number(file) != MAGIC_OF_BYTES + dimensions)
        errx(EXIT_FAILURE, "%s is not an IDX file of %s", file->path, kind);
    const int64_t count = read_number(file);
    if (count == 0) errx(EXIT_FAILURE, "%s holds no %s", file->path, kind);
    return count;
}

/* Reads the rest of a file, which is `count` items of `size` bytes, and closes it. */
static void *read_items(idx_file *file, int64_t count, size_t size) {
    void *items = calloc((size_t)count, size);
    if (!items)
        errx(EXIT_FAILURE, "%s declares %" PRId64 " items, which is more than memory holds",
             file->path, count);
    if (!try_read(file, items, (size_t)count * size))
        errx(EXIT_FAILURE, "%s ends before its %" PRId64 " items do", file->path, count);
    /* Reaching the end is also what makes zlib compare the checksum. Unless it forgets that it has
     * seen the file's last byte, it does not notice a checksum that is missing. */
    gzclearerr(file->stream);
    char extra;
    if (try_read(file, &extra, 1))
        errx(EXIT_FAILURE, "%s goes on after its %" PRId64 " items", file->path, count);
    gzclose(file->stream);
    return items;
}

dataset dataset_read(const char *folder, const char *part) {
    idx_file images, labels;
    dataset data = {.count = open_idx(&images, folder, part, "images", 3)};
    const uint32_t height = read_number(&images), width = read_number(&images);
    if (height != IMAGE_SIDE || width != IMAGE_SIDE)
        errx(EXIT_FAILURE, "%s has images of %" PRIu32 "x%" PRIu32 " pixels; the model takes %dx%d",
             images.path, height, width, IMAGE_SIDE, IMAGE_SIDE);

    const int64_t label_count = open_idx(&labels, folder, part, "labels", 1);
    if (label_count != data.count)
        errx(EXIT_FAILURE, "%s has %" PRId64 " images, but %s has %" PRId64 " labels", images.path,
             data.count, labels.path, label_count);

    data.images = read_items(&images, data.count, sizeof *data.images);
    data.labels = read_items(&labels, data.count, sizeof *data.labels);
    for (int64_t i = 0; i < data.count; i++)
        if (data.labels[i] >= CLASSES)
            errx(EXIT_FAILURE, "%s has the label %d at index %" PRId64 "; labels are 0 to %d",
                 labels.path, data.labels[i], i, CLASSES - 1);
    return data;
}

/* `size` is at most that of an image. */
static void swap(void *a, void *b, size_t size) {
    uint8_t spare[PIXELS];
    memcpy(spare, a, size);
    memmove(a, b, size);
    memcpy(b, spare, size);
}

void dataset_shuffle(dataset *data) {
    for (int64_t i = data->count - 1; i > 0; i--) {
        const int64_t other = (int64_t)(drand48() * (double)(i + 1));
        swap(&data->images[i], &data->images[other], sizeof *data->images);
        swap(&data->labels[i], &data->labels[other], sizeof *data->labels);
    }
}

void dataset_free(dataset *data) {
    free(data->images);
    free(data->labels);
}
