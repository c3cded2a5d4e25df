#include "io/lengths.h"

#include <inttypes.h>
#include <stdlib.h>

#include "billhook/pack.h"
#include "io/manifest.h"
#include "io/npy.h"
#include "io/paths.h"
#include "io/table/numbers.h"
#include "message.h"

enum {
    ROLE_TILES = ROLE_ID + 1,
    ROLE_SOURCE
};

typedef struct reading {
    lengths *self;
    const text_options *text;
    const length_options *asked;
    const char *operand; /* the path that is being read, or its manifest's */
    bool has_ids;
} reading;

/* One file's part of the arrays. */
typedef struct file_part {
    size_t first;
    size_t count;
    const uint32_t *place_of_row; /* NULL if the rows are in order */
} file_part;

static size_t sample_of(const file_part *part, size_t row) {
    return part->first + (part->place_of_row ? part->place_of_row[row] : row);
}

static bool grow(int64_t **values, const file_part *part) {
    int64_t *more = reallocarray(*values, part->first + part->count, sizeof *more);
    if (!more)
        return FAIL("out of memory");
    memset(more + part->first, 0, part->count * sizeof *more);
    *values = more;
    return true;
}

static bool add_samples(const reading *job, size_t count, file_part *part) {
    lengths *self = job->self;
    *part = (file_part){self->samples, count, NULL};
    self->samples += count;
    return grow(&self->tokens, part) && grow(&self->tiles, part) &&
           (!job->asked->group_by || grow(&self->groups, part));
}

/* ---- Groups ---------------------------------------------------------------------------------- */

static size_t find_among(char *const *names, size_t count, span name) {
    size_t index = 0;
    while (index < count && !span_is_among(name, (const char *const[]){names[index], NULL}))
        index++;
    return index;
}

size_t lengths_find_group(const lengths *self, span name) {
    return find_among(self->group_names, self->group_count, name);
}

/* Finds the name among the first `known` groups, or adds it. */
static bool place_group(lengths *self, size_t known, span name, int64_t *group) {
    *group = (int64_t)find_among(self->group_names, known, name);
    if ((size_t)*group < known)
        return true;
    if (self->group_count == BH_PACK_MAX_GROUPS)
        return FAIL("there are more groups than the limit of %d", BH_PACK_MAX_GROUPS);
    *group = (int64_t)self->group_count++;
    self->group_names[*group] = strndup(name.at, name.length);
    return self->group_names[*group] || FAIL("out of memory");
}

/* data/ai2d_token_lengths.json is ai2d. */
static span stem_of(const char *path) {
    const char *slash = strrchr(path, '/');
    const char *start = slash ? slash + 1 : path;
    const char *end = strstr(start, "_token_lengths.");
    end = end ? end : strrchr(start, '.');
    return end && end > start ? span_between(start, end) : span_of(start);
}

static bool group_as_one(const reading *job, const file_part *part, const char *dataset) {
    lengths *self = job->self;
    if (!job->asked->group_by)
        return true;
    const span name = job->asked->group_by == GROUP_BY_FILE ? span_of(job->operand)
                      : dataset                             ? span_of(dataset)
                                                            : stem_of(job->operand);
    int64_t group;
    if (!place_group(self, self->group_count, name, &group))
        return false;
    for (size_t i = 0; i < part->count; i++)
        self->groups[part->first + i] = group;
    return true;
}

static bool assign_sources(lengths *self, const file_part *part, const table *cells,
                           const labels *sources) {
    int64_t *group_of = calloc(sources->count, sizeof *group_of);
    const size_t known = self->group_count;
    bool assigned = group_of || FAIL("out of memory");
    for (size_t i = 0; assigned && i < sources->count; i++)
        assigned = place_group(self, known, span_of(sources->texts[i]), &group_of[i]);
    for (size_t row = 0; assigned && row < part->count; row++) {
        self->groups[sample_of(part, row)] = group_of[sources->of_row[row]];
        if (!*sources->texts[sources->of_row[row]])
            assigned = REFUSE_CELL(cells, ROLE_SOURCE, row, "which is missing");
    }
    free(group_of);
    return assigned;
}

static bool group_by_column(lengths *self, const file_part *part, const table *cells) {
    labels sources;
    const bool grouped =
        labels_of_texts(&sources, cells, ROLE_SOURCE, CASE_LOWERED, BH_PACK_MAX_GROUPS) &&
        (sources.count > 0 ||
         REFUSE_AT(cells->source, NULL, "it has more sources than the limit of %d",
                   BH_PACK_MAX_GROUPS)) &&
        assign_sources(self, part, cells, &sources);
    labels_free(&sources);
    return grouped;
}

/* ---- Tables ---------------------------------------------------------------------------------- */

static bool copy_lengths(const table *cells, size_t role, const file_part *part, int64_t *to) {
    if (!table_has(cells, role))
        return true;
    double *values = numbers_read(cells, role, COUNTS);
    bool copied = values != NULL;
    for (size_t row = 0; copied && row < part->count; row++) {
        to[sample_of(part, row)] = (int64_t)values[row];
        if (values[row] > BH_PACK_MAX_LENGTH)
            copied = REFUSE_CELL(cells, role, row, "which is over the limit of %" PRId64,
                                 BH_PACK_MAX_LENGTH);
    }
    free(values);
    return copied;
}

static bool has_no_duplicates(const labels *ids, const table *cells) {
    if (ids->count == cells->rows)
        return true;
    size_t *seen = calloc(ids->count, sizeof *seen); /* a row + 1 */
    if (!seen)
        return FAIL("out of memory");
    size_t row = 0;
    for (; !seen[ids->of_row[row]]; row++)
        seen[ids->of_row[row]] = row + 1;
    sample_ids_refuse_twice(cells, row, seen[ids->of_row[row]] - 1,
                            "; --id-column none numbers the rows instead");
    free(seen);
    return false;
}

static bool refuse_ids(const document *source) {
    return REFUSE_AT(source, NULL,
                     "a column of ids needs all samples in one file; --id-column none "
                     "numbers the rows of all files instead");
}

static bool read_ids(reading *job, const table *cells, file_part *part) {
    labels *ids = &job->self->ids;
    job->has_ids = table_has(cells, ROLE_ID);
    if (job->has_ids && part->first > 0)
        return refuse_ids(cells->source);
    if (!sample_ids_read(ids, cells, 0))
        return false;
    part->place_of_row = ids->of_row;
    return !job->has_ids || has_no_duplicates(ids, cells);
}

static bool read_table(reading *job, const document *source, const char *dataset) {
    const length_options *asked = job->asked;
    const table_request request = {
        job->text,
        .roles =
            {
                [ROLE_VALUE] = {{"token_num", "tokens"}, "--token-column", asked->token_column},
                [ROLE_ID] = {{"id"}, "--id-column", asked->id_column},
                [ROLE_TILES] = {{"vit_num", "tiles"}, "--tile-column", asked->tile_column},
                [ROLE_SOURCE] = {{"source"}, "--source-column", asked->source_column},
            },
    };
    lengths *self = job->self;
    table cells;
    file_part part;
    bool read = table_read(&cells, source, &request) &&
                (cells.row_length <= 1 || cells.row_length == cells.rows ||
                 REFUSE_AT(source, NULL, "it holds several arrays, and lengths are one")) &&
                add_samples(job, cells.rows, &part) && read_ids(job, &cells, &part) &&
                copy_lengths(&cells, ROLE_VALUE, &part, self->tokens) &&
                copy_lengths(&cells, ROLE_TILES, &part, self->tiles);
    if (read && asked->group_by == GROUP_BY_SOURCE && table_has(&cells, ROLE_SOURCE))
        read = group_by_column(self, &part, &cells);
    else
        read = read && group_as_one(job, &part, dataset);
    table_free(&cells);
    return read;
}

/* ---- Files ----------------------------------------------------------------------------------- */

static bool read_array(const reading *job, const document *source, const char *dataset) {
    npy_array array;
    file_part part;
    if (!npy_open(&array, source, NPY_NUMBERS))
        return false;
    if (array.header.columns == 1)
        npy_flatten(&array);
    if (array.header.rows > 1)
        return REFUSE_AT(source, NULL, "the array has %zu rows, and lengths are one",
                         array.header.rows);
    if (!add_samples(job, array.header.columns, &part))
        return false;
    for (int64_t i = 0; i < (int64_t)part.count; i++) {
        double value;
        npy_gather(&array, 0, &i, 1, &value);
        if (!(value >= 0 && value <= BH_PACK_MAX_LENGTH) || (double)(int64_t)value != value)
            return REFUSE_AT(source, NULL,
                             "the length at index %" PRId64 " is %.17g, and must be a "
                             "whole number from 0 to %" PRId64,
                             i, value, BH_PACK_MAX_LENGTH);
        job->self->tokens[sample_of(&part, (size_t)i)] = (int64_t)value;
    }
    return group_as_one(job, &part, dataset);
}

/* Reads a manifest's dataset, or an operand if `dataset` is NULL. Only that may be a manifest. */
static bool read_file(void *context, const char *dataset, const char *path) {
    reading *job = context;
    document source = {0};
    bool read = path_check(path, PATH_READ, "") && document_open(&source, path, job->text) &&
                (!job->has_ids || refuse_ids(&source));
    if (read && !dataset && is_manifest(&source))
        read = manifest_read(&source, read_file, job);
    else if (read)
        read = source.format == DOCUMENT_NPY ? read_array(job, &source, dataset)
                                             : read_table(job, &source, dataset);
    read = read && document_is_unchanged(&source);
    document_close(&source);
    return read;
}

bool lengths_read(lengths *self, const char *const *paths, size_t path_count,
                  const text_options *text, const length_options *asked) {
    *self = (lengths){.group_names = (char **)calloc(BH_PACK_MAX_GROUPS, sizeof(char *))};
    if (!self->group_names)
        return FAIL("out of memory");
    reading job = {self, text, .asked = asked};
    for (size_t i = 0; i < path_count; i++) {
        job.operand = paths[i];
        if (!read_file(&job, NULL, paths[i]))
            return false;
    }
    for (size_t sample = 0; sample < self->samples; sample++)
        if (self->tiles[sample] > 0)
            return true;
    free(self->tiles);
    self->tiles = NULL;
    return true;
}

void lengths_free(lengths *self) {
    for (size_t i = 0; i < self->group_count; i++)
        free(self->group_names[i]);
    free((void *)self->group_names);
    free(self->tokens);
    free(self->tiles);
    free(self->groups);
    labels_free(&self->ids);
}
