/* The example's command line. */
#ifndef EXAMPLE_OPTIONS_H
#define EXAMPLE_OPTIONS_H

#include "billhook.h"

typedef struct options {
    bh_config config; /* of the pruned run, with its first seed */
    int seeds;
    const char *data;
    bool baseline;
} options;

/* Exits after printing the help, or with status 2 if the command line is malformed. */
options options_parse(int argc, char **argv);

#endif
