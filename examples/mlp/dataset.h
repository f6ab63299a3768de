/* Labelled images in host memory, from the IDX files that Fashion-MNIST and MNIST come in. */
#ifndef MLP_DATASET_H
#define MLP_DATASET_H

#include <stdint.h>

enum { IMAGE_SIDE = 28, PIXELS = IMAGE_SIDE * IMAGE_SIDE, CLASSES = 10 };

typedef struct dataset {
    int64_t count;
    uint8_t (*images)[PIXELS];
    uint8_t *labels;
} dataset;

/* Reads `part`-images-idx3-ubyte and `part`-labels-idx1-ubyte, each plain or with .gz, from
 * `folder`. Ends the program with a message if either is missing or damaged. */
dataset dataset_read(const char *folder, const char *part);

/* Draws a new order from drand48. */
void dataset_shuffle(dataset *data);

void dataset_free(dataset *data);

#endif
