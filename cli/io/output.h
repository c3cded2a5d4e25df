/* Where results go. A file appears under its name only once it is complete, so a run that fails or
 * is interrupted leaves an earlier one as it was. */
#ifndef CLI_IO_OUTPUT_H
#define CLI_IO_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

typedef struct output {
    FILE *stream; /* single writes need no check: output_flush finds any that failed */
    const char *name;
    char *temporary; /* the file being written, or NULL for a pipe or device, which is written to */
    char *target;    /* what it replaces */
    bool complete;   /* set by a command whose results count although it fails */
    struct output *next_temporary;
} output;

output output_standard(void);

/* Borrows `path`, where "-" is standard output. *out must stay where it is until it is closed. */
bool output_open(output *out, const char *path);

/* Whether everything so far has been written. If not, says why. */
bool output_flush(output *out);

/* Puts the file in place if it is `complete`, and otherwise drops it. True if all went well. */
bool output_close(output *out, bool complete);

/* Removes the unfinished files. A signal handler may call it. */
void output_remove_temporaries(void);

/* Makes a folder and those above it, where they are missing. */
bool output_make_folder(const char *path);

#endif
