/* Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017), from its gzipped IDX files. */
#ifndef EXAMPLE_DATASET_H
#define EXAMPLE_DATASET_H

#include <stdbool.h>
#include <stdint.h>

enum {
    IMAGE_SIDE = 28,
    PIXELS = IMAGE_SIDE * IMAGE_SIDE,
    CLASSES = 10
};

typedef struct dataset {
    int64_t count;
    uint8_t *images; /* count x PIXELS */
    uint8_t *labels;
} dataset;

/* `split` is "train" or "t10k". On failure says why. Free the dataset either way. */
bool dataset_load(dataset *data, const char *folder, const char *split);
void dataset_free(dataset *data);

#endif
