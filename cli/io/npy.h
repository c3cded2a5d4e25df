/* A NumPy .npy file as a table of losses, read in place. */
#ifndef CLI_IO_NPY_H
#define CLI_IO_NPY_H

#include "io/losses.h"
#include "io/mapped_file.h"

/* The table takes over the file. On failure it does not: it says why, and returns NULL. */
losses *npy_open(mapped_file file, const char *name);

#endif
