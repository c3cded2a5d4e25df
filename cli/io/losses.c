#include "io/losses.h"

#include "io/mapped_file.h"
#include "io/npy.h"

losses *losses_open(const char *path) {
    mapped_file file;
    if (!mapped_file_open(&file, path))
        return NULL;
    losses *table = npy_open(file, path);
    if (!table)
        mapped_file_close(file);
    return table;
}
