#include "column/column.h"

#include "column/kernels.h"
#include "column/stored.h"

void *bh_column_new(const bh_domain *domain, const bh_column_kind *kind, size_t size) {
    bh_column *column = bh_alloc_zeroed(domain->heap, size);
    if (column)
        *column = (bh_column){.domain = domain, .kind = kind, .references = 1};
    return column;
}

bh_column *bh_column_retain(bh_column *column) {
    column->references++;
    return column;
}

void bh_column_release(bh_column *column) {
    if (!column || --column->references > 0)
        return;
    if (column->kind->drop)
        column->kind->drop(column);
    bh_free(column);
}

void bh_column_read(const bh_column *column, size_t block, double *values) {
    column->kind->read(column, block, values);
    for (size_t i = bh_block_length(column->domain, block); i < BH_BLOCK; i++)
        values[i] = NAN;
}

void bh_column_between(const bh_column *column, size_t block, double low, double high,
                       uint64_t *words) {
    if (column->kind->between) {
        column->kind->between(column, block, low, high, words);
        return;
    }
    BH_BLOCK_BUFFER(values);
    bh_column_read(column, block, values);
    column->domain->kernels->between(values, low, high, words);
}

/* ---- Reductions ------------------------------------------------------------------------------ */

static const bh_totals nothing = {.min = INFINITY, .max = -INFINITY};

static void add_totals(bh_totals *totals, bh_totals more) {
    totals->count += more.count;
    totals->sum += more.sum;
    totals->min = more.min < totals->min ? more.min : totals->min;
    totals->max = more.max > totals->max ? more.max : totals->max;
}

typedef struct summing {
    const bh_column *column;
    bh_totals slices[BH_MAX_SLICES];
} summing;

static void total_slice(void *job, bh_slice slice) {
    summing *sum = job;
    bh_totals totals = nothing;
    BH_BLOCK_BUFFER(values);
    const bh_kernels *kernels = sum->column->domain->kernels;
    for (size_t block = slice.first_block; block < slice.end_block; block++) {
        const float *floats = bh_column_floats(sum->column, block);
        if (!floats)
            bh_column_read(sum->column, block, values);
        add_totals(&totals, floats ? kernels->total_f32(floats) : kernels->total(values));
    }
    sum->slices[slice.index] = totals;
}

bh_summary bh_column_summarize(const bh_column *column) {
    summing sum = {.column = column};
    const size_t slices = bh_for_slices(column->domain, total_slice, &sum);
    bh_totals totals = nothing;
    for (size_t slice = 0; slice < slices; slice++)
        add_totals(&totals, sum.slices[slice]);
    if (totals.count == 0)
        return (bh_summary){.min = NAN, .max = NAN, .mean = NAN};

    double mean = totals.sum / (double)totals.count;
    mean = mean < totals.min ? totals.min : mean;
    mean = mean > totals.max ? totals.max : mean;
    /* Adding 0 turns -0 into +0, since which zero wins a tie depends on the kernel. */
    return (bh_summary){totals.count, totals.sum, totals.min + 0.0, totals.max + 0.0, mean + 0.0};
}
