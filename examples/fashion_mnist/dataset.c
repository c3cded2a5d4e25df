#include "dataset.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    IDX_OF_BYTES = 0x800,
    MOST_ITEMS = 1000000
};

static bool refuse(const char *path, const char *reason) {
    fprintf(stderr, "fashion_mnist: cannot read %s: %s\n", path, reason);
    return false;
}

/* A big-endian field of the header, or -1 if the file ends first. */
static int64_t read_field(gzFile file) {
    unsigned char bytes[4];
    if (gzread(file, bytes, sizeof bytes) != (int)sizeof bytes)
        return -1;
    return (int64_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

/* An IDX file holds its type, its extent in each dimension, and the values. */
static bool read_idx(gzFile file, const char *path, int dimensions, uint8_t **values,
                     int64_t *count) {
    if (read_field(file) != IDX_OF_BYTES + dimensions)
        return refuse(path, "it is not the IDX file that its name promises");
    *count = read_field(file);
    if (*count < 1 || *count > MOST_ITEMS)
        return refuse(path, "it must hold from one to a million items");

    size_t size = (size_t)*count;
    for (int i = 1; i < dimensions; i++, size *= IMAGE_SIDE)
        if (read_field(file) != IMAGE_SIDE)
            return refuse(path, "its images are not 28 x 28");

    *values = malloc(size);
    if (!*values)
        return refuse(path, "out of memory");
    return gzfread(*values, 1, size, file) == size || refuse(path, "it is cut short or damaged");
}

static bool load_idx(const char *path, int dimensions, uint8_t **values, int64_t *count) {
    gzFile file = gzopen(path, "rb");
    if (!file) {
        refuse(path, strerror(errno));
        fputs("Install Debian's dataset-fashion-mnist, or name a folder with --data.\n", stderr);
        return false;
    }
    const bool loaded = read_idx(file, path, dimensions, values, count);
    gzclose(file);
    return loaded;
}

bool dataset_load(dataset *data, const char *folder, const char *split) {
    *data = (dataset){0};
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s-images-idx3-ubyte.gz", folder, split);
    if (!load_idx(path, 3, &data->images, &data->count))
        return false;

    int64_t labels;
    snprintf(path, sizeof path, "%s/%s-labels-idx1-ubyte.gz", folder, split);
    if (!load_idx(path, 1, &data->labels, &labels))
        return false;
    if (labels != data->count)
        return refuse(path, "it does not hold one label for each image");
    for (int64_t i = 0; i < labels; i++)
        if (data->labels[i] >= CLASSES)
            return refuse(path, "it holds a label above 9");
    return true;
}

void dataset_free(dataset *data) {
    free(data->images);
    free(data->labels);
}
