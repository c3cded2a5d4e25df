#include "io/losses.h"

#include <inttypes.h>
#include <stdlib.h>

#include "message.h"

static bool open_array(losses *self, const loss_options *asked) {
    if (!npy_open(&self->array, &self->source, NPY_FLOATS))
        return false;
    if (self->array.header.columns == 1 && asked->samples != 1)
        npy_flatten(&self->array);
    self->rows = (int64_t)self->array.header.rows;
    self->samples = (int64_t)self->array.header.columns;
    return !(asked->loss_column || asked->id_column || asked->epoch_column || asked->columns) ||
           REFUSE_AT(&self->source, NULL, "a .npy file has no columns to pick from");
}

static bool open_table(losses *self, const text_options *text, const loss_options *asked) {
    const bool read = loss_table_read(&self->table, &self->source, text, asked) &&
                      document_is_unchanged(&self->source);
    self->rows = (int64_t)self->table.epochs;
    self->samples = (int64_t)self->table.samples;
    document_close(&self->source);
    self->source = (document){.name = self->source.name, .format = self->source.format};
    return read;
}

/* Without ids, only the shape says which way round the values are. */
static bool has_plausible_shape(const losses *self, int64_t epochs) {
    if (self->table.has_ids || self->rows == 1 ||
        (self->samples > 1 && (self->rows <= self->samples || self->rows <= epochs)))
        return true;
    return REFUSE_AT(&self->source, NULL,
                     "its shape, (%" PRId64 ", %" PRId64 "), would be %" PRId64
                     " epochs of %" PRId64 " sample%s; if that is meant, give --samples %" PRId64
                     ", and otherwise save a loss for each sample, as (epochs, samples)",
                     self->rows, self->samples, self->rows, self->samples,
                     self->samples == 1 ? "" : "s", self->samples);
}

bool losses_open(losses *self, const char *path, const text_options *text,
                 const loss_options *asked, int64_t epochs) {
    *self = (losses){0};
    if (!document_open(&self->source, path, text) ||
        !(self->source.format == DOCUMENT_NPY ? open_array(self, asked)
                                              : open_table(self, text, asked)))
        return false;
    if (!asked->samples && !has_plausible_shape(self, epochs))
        return false;
    if (asked->samples && asked->samples != self->samples)
        return REFUSE_AT(&self->source, NULL,
                         "it has %" PRId64 " samples, not %" PRId64
                         ", and no ids to say which they are",
                         self->samples, asked->samples);
    self->room = calloc(1 + self->table.signal_count, LOSSES_LARGEST_BATCH * sizeof *self->room);
    return self->room || FAIL("out of memory");
}

bool losses_are_unchanged(const losses *self) {
    return self->source.format != DOCUMENT_NPY || document_is_unchanged(&self->source);
}

void losses_close(losses *self) {
    loss_table_free(&self->table);
    document_close(&self->source);
    free(self->room);
}

bh_batch losses_batch(losses *self, int64_t row, const int64_t *ids, int64_t count) {
    const loss_table *parsed = &self->table;
    if (self->source.format == DOCUMENT_NPY)
        npy_gather(&self->array, row, ids, count, self->room);
    else
        loss_table_gather(parsed, parsed->losses, row, ids, count, self->room);
    for (size_t i = 0; i < parsed->signal_count; i++) {
        double *values = self->room + (1 + i) * LOSSES_LARGEST_BATCH;
        loss_table_gather(parsed, parsed->signal_values[i], row, ids, count, values);
        self->signals[i] = values;
    }

    bh_batch batch = BH_BATCH_INIT;
    batch.count = count;
    batch.ids = ids;
    batch.losses = self->room;
    batch.signals = parsed->signal_count ? self->signals : NULL;
    batch.dtype = batch.signal_dtype = BH_FLOAT64;
    return batch;
}
