/* The example's command line. */
#ifndef EXAMPLE_OPTIONS_H
#define EXAMPLE_OPTIONS_H

#include "train.h"

typedef struct options {
    task_recipe task;
    training_recipe training; /* of the pruned run, with its first seed */
    int seeds;
    bool baseline;
    bool json;
} options;

/* Exits after printing the help, or with status 2 if the command line is malformed. */
options options_parse(int argc, char **argv);

#endif
