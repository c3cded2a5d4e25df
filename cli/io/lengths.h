/* The lengths of samples, from any number of tables, .npy files and manifests, one after another.
 */
#ifndef CLI_IO_LENGTHS_H
#define CLI_IO_LENGTHS_H

#include "io/table/sample_ids.h"

/* In the order of the words of --group-by. */
typedef enum grouping {
    GROUP_BY_NOTHING,
    GROUP_BY_SOURCE, /* a table's column, a manifest's dataset, or else the file */
    GROUP_BY_FILE
} grouping;

typedef struct length_options {
    const char *token_column;
    const char *tile_column;
    const char *source_column;
    const char *id_column;
    grouping group_by;
} length_options;

typedef struct lengths {
    size_t samples;
    int64_t *tokens;
    int64_t *tiles;  /* NULL if no sample has any */
    int64_t *groups; /* NULL without grouping */
    char **group_names;
    size_t group_count;
    labels ids;
} lengths;

/* On failure says why. Free it either way. */
bool lengths_read(lengths *self, const char *const *paths, size_t path_count,
                  const text_options *text, const length_options *asked);
void lengths_free(lengths *self);

/* The group of this name, in either letter case; group_count if there is none. */
size_t lengths_find_group(const lengths *self, span name);

#endif
