/* Where the bins fall decides which of several nearly optimal clusterings k-means finds, so the
 * constants here must never change. */
#include "column/histogram.h"

#include "column/kernels.h"
#include "column/ordinal.h"
#include "column/stored.h"

enum {
    MANTISSA_BITS = 52,
    BINADES = 1 << 12,
    /* The first pass gives a binade one cell, or 256 if it lies between 2^-16 and 2^16 in
     * magnitude. Losses then need no second pass. */
    FINE_BITS = 8,
    FINE_EXPONENTS = 16,
    /* A later pass shares about this many cells among the bins that it splits. */
    REFINING_CELLS = 1 << 15,
    MIN_SPLIT_BITS = 4,
    COUNT_SHIFT = 96
};

__extension__ typedef unsigned __int128 wide;

typedef struct cell {
    wide tally; /* the count above COUNT_SHIFT, and the sum of the ordinals below it */
    uint64_t min;
    uint64_t max;
} cell;

/* A range of ordinals, cut into cells at the multiples of 2^shift. */
typedef struct grid {
    uint64_t min;
    uint64_t max;
    uint64_t origin; /* the cell that ordinal 0 would have, modulo 2^64 */
    int shift;
} grid;

typedef struct pass {
    const bh_column *column;
    grid *grids; /* rising */
    size_t grid_count;
    cell *cells; /* a table for each worker, merged into the first */
    size_t cell_count;
    bh_float_cell *float_cells; /* a table for each worker, or NULL */
} pass;

static size_t cell_index(const grid *range, uint64_t ordinal) {
    return range->origin + (ordinal >> range->shift);
}

static void add_grid(pass *step, uint64_t min, uint64_t max, int bits) {
    grid *added = &step->grids[step->grid_count++];
    const int shift = bh_digit_shift(max - min, bits);
    *added = (grid){min, max, step->cell_count - (min >> shift), shift};
    step->cell_count = cell_index(added, max) + 1;
}

static void add_value(cell *to, uint64_t ordinal) {
    to->tally += (wide)1 << COUNT_SHIFT | ordinal;
    if (ordinal < to->min)
        to->min = ordinal;
    if (ordinal > to->max)
        to->max = ordinal;
}

static void add_cell(cell *to, cell more) {
    to->tally += more.tally;
    to->min = more.min < to->min ? more.min : to->min;
    to->max = more.max > to->max ? more.max : to->max;
}

/* In the first pass, which has a grid for every binade. */
static size_t first_cell_index(const pass *step, uint64_t ordinal) {
    return cell_index(&step->grids[ordinal >> MANTISSA_BITS], ordinal);
}

/* ---- Float32 values -------------------------------------------------------------------------- */

/* The first pass counts these by their own bits, several times as fast. The top bits name a cell
 * that lies within one of the real ones, and the low bits rise with the magnitude in equal steps.
 */
enum {
    FLOAT_CELLS = 1 << (32 - BH_CELL_BITS),
    FLOATS_FROM = 8 * FLOAT_CELLS /* samples a worker, to repay clearing and reading its table */
};
_Static_assert(BH_CELL_BITS <= 23 - FINE_BITS, "a float's cell must not straddle two real ones");

/* The block as float32, or NULL if that would round it. */
static const float *exact_floats(const bh_column *column, size_t block, float room[BH_BLOCK]) {
    const float *stored = bh_column_floats(column, block);
    if (stored)
        return stored;
    BH_BLOCK_BUFFER(values);
    bh_column_read(column, block, values);
    return column->domain->kernels->narrow[BH_STORAGE_F32](values, room) ? room : NULL;
}

static uint64_t float_ordinal(size_t index, uint16_t low) {
    const uint32_t bits = (uint32_t)index << BH_CELL_BITS | low;
    float value;
    memcpy(&value, &bits, sizeof value);
    return bh_ordinal(value);
}

static cell widen_cell(bh_float_cell from, size_t index) {
    const uint16_t min = from.headroom ^ BH_CELL_MASK;
    const uint64_t inner = float_ordinal(index, min);
    const uint64_t outer = float_ordinal(index, from.max);
    const wide all_inner = from.count * ((wide)1 << COUNT_SHIFT | inner);
    if (inner == outer)
        return (cell){all_inner, inner, inner};
    const wide steps = from.sum - (uint64_t)from.count * min;
    const uint64_t span = from.max - min;
    return inner < outer ? (cell){all_inner + steps * ((outer - inner) / span), inner, outer}
                         : (cell){all_inner - steps * ((inner - outer) / span), outer, inner};
}

/* Returns false if a cell beside zero holds subnormal values, which span many binades. */
static bool add_float_cells(const pass *step, const bh_float_cell *cells) {
    if (cells[0].max > 0 || cells[FLOAT_CELLS / 2].max > 0)
        return false;
    for (size_t index = 0; index < FLOAT_CELLS; index++)
        if (cells[index].count > 0) {
            const cell widened = widen_cell(cells[index], index);
            add_cell(&step->cells[first_cell_index(step, widened.min)], widened);
        }
    return true;
}

/* ---- Passes ---------------------------------------------------------------------------------- */

static void tally_all(void *job, bh_slice slice) {
    const pass step = *(const pass *)job;
    cell *cells = step.cells + (size_t)slice.worker * step.cell_count;
    for (size_t block = slice.first_block; block < slice.end_block; block++) {
        float room[BH_BLOCK];
        const float *floats = step.float_cells ? exact_floats(step.column, block, room) : NULL;
        if (floats) {
            step.column->domain->kernels->count_f32(floats, step.float_cells +
                                                                (size_t)slice.worker * FLOAT_CELLS);
            continue;
        }
        uint64_t ordinals[BH_BLOCK];
        bh_read_ordinals(step.column, block, ordinals);
#pragma GCC unroll 4
        for (size_t i = 0; i < BH_BLOCK; i++)
            add_value(&cells[first_cell_index(&step, ordinals[i])], ordinals[i]);
    }
}

/* The grids cover only some of the values. The whole block takes each step of the binary search
 * together, so that no step waits for the one before. */
static void tally_covered(void *job, bh_slice slice) {
    const pass step = *(const pass *)job;
    cell *cells = step.cells + (size_t)slice.worker * step.cell_count;
    for (size_t block = slice.first_block; block < slice.end_block; block++) {
        uint64_t ordinals[BH_BLOCK];
        bh_read_ordinals(step.column, block, ordinals);
        uint32_t nearest[BH_BLOCK] = {0};
        for (uint32_t left = (uint32_t)step.grid_count; left > 1; left -= left / 2) {
            const uint32_t half = left / 2;
            for (size_t i = 0; i < BH_BLOCK; i++)
                nearest[i] += half * (step.grids[nearest[i] + half].min <= ordinals[i]);
        }
        for (size_t i = 0; i < BH_BLOCK; i++) {
            const grid *range = &step.grids[nearest[i]];
            if (ordinals[i] - range->min <= range->max - range->min)
                add_value(&cells[cell_index(range, ordinals[i])], ordinals[i]);
        }
    }
}

static bool fill_cells(pass *step, bh_slice_fn tally) {
    const bh_domain domain = bh_tallying_domain(step->column->domain);
    const size_t total = (size_t)domain.threads * step->cell_count;
    cell *cells = bh_alloc(domain.heap, total * sizeof *cells);
    if (!cells)
        return false;
    for (size_t i = 0; i < total; i++)
        cells[i] = (cell){.min = UINT64_MAX};
    step->cells = cells;
    bh_for_slices(&domain, tally, step);
    for (size_t table = step->cell_count; table < total; table += step->cell_count)
        for (size_t i = 0; i < step->cell_count; i++)
            add_cell(&cells[i], cells[table + i]);
    return true;
}

static bool fill_first_cells(pass *step) {
    const bh_domain domain = bh_tallying_domain(step->column->domain);
    const size_t workers = (size_t)domain.threads;
    float room[BH_BLOCK];
    if (domain.length / workers < FLOATS_FROM || !exact_floats(step->column, 0, room))
        return fill_cells(step, tally_all);

    step->float_cells = bh_alloc_zeroed(domain.heap, workers * FLOAT_CELLS * sizeof(bh_float_cell));
    const bool filled = step->float_cells && fill_cells(step, tally_all);
    bool exact = true;
    for (size_t worker = 0; filled && worker < workers; worker++)
        exact &= add_float_cells(step, step->float_cells + worker * FLOAT_CELLS);
    bh_free(step->float_cells);
    step->float_cells = NULL;
    if (exact)
        return filled;
    bh_free(step->cells);
    step->cells = NULL;
    return fill_cells(step, tally_all);
}

static size_t count_occupied(const cell *first, const cell *end) {
    size_t count = 0;
    for (const cell *at = first; at < end; at++)
        count += at->tally != 0;
    return count;
}

static bh_bin bin_of(const cell *from) {
    const uint32_t count = (uint32_t)(from->tally >> COUNT_SHIFT);
    bh_bin bin = {bh_ordinal_value(from->min), bh_ordinal_value(from->max), count, 0, false};
    if (from->max > from->min) {
        const wide excess = from->tally - count * ((wide)1 << COUNT_SHIFT | from->min);
        bin.lean = (double)excess / (bin.count * (double)(from->max - from->min));
    }
    return bin;
}

static void append_occupied(bh_histogram *histogram, const cell *first, const cell *end) {
    for (const cell *at = first; at < end; at++)
        if (at->tally != 0)
            histogram->bins[histogram->count++] = bin_of(at);
}

static bool is_fine(uint64_t binade) {
    const double magnitude = fabs(bh_ordinal_value(binade << MANTISSA_BITS));
    return magnitude >= 1.0 / (1 << FINE_EXPONENTS) && magnitude < 1 << FINE_EXPONENTS;
}

bool bh_histogram_build(bh_histogram *histogram, const bh_column *column) {
    bh_heap *heap = column->domain->heap;
    pass step = {.column = column, .grids = bh_alloc(heap, BINADES * sizeof(grid))};
    if (!step.grids)
        return false;
    for (uint64_t binade = 0; binade < BINADES; binade++)
        add_grid(&step, binade << MANTISSA_BITS, ((binade + 1) << MANTISSA_BITS) - 1,
                 is_fine(binade) ? FINE_BITS : 0);

    bh_bin *bins = NULL;
    if (fill_first_cells(&step)) {
        /* The cells at both ends hold the infinite and the missing. */
        const cell *first = step.cells + 1;
        const cell *end = step.cells + step.cell_count - 1;
        bins = bh_alloc(heap, count_occupied(first, end) * sizeof *bins);
        if (bins) {
            *histogram = (bh_histogram){bins, 0};
            append_occupied(histogram, first, end);
        }
    }
    bh_free(step.grids);
    bh_free(step.cells);
    return bins != NULL;
}

/* A bin's share of the cells, but no more than its values can use. */
static int split_bits(const bh_bin *bin, size_t splits) {
    int bits = MIN_SPLIT_BITS;
    while (splits << (bits + 1) <= REFINING_CELLS && 1 << bits < 4 * bin->count)
        bits++;
    return bits;
}

static bool replace_split_bins(bh_histogram *histogram, const pass *step) {
    const size_t count = histogram->count - step->grid_count +
                         count_occupied(step->cells, step->cells + step->cell_count);
    bh_histogram finer = {bh_alloc(step->column->domain->heap, count * sizeof(bh_bin)), 0};
    if (!finer.bins)
        return false;
    const grid *range = step->grids;
    for (size_t i = 0; i < histogram->count; i++) {
        if (histogram->bins[i].split) {
            append_occupied(&finer, step->cells + cell_index(range, range->min),
                            step->cells + cell_index(range, range->max) + 1);
            range++;
        } else {
            finer.bins[finer.count++] = histogram->bins[i];
        }
    }
    bh_free(histogram->bins);
    *histogram = finer;
    return true;
}

bool bh_histogram_refine(bh_histogram *histogram, const bh_column *column) {
    size_t splits = 0;
    for (size_t i = 0; i < histogram->count; i++)
        splits += histogram->bins[i].split;
    if (splits == 0)
        return true;
    pass step = {.column = column, .grids = bh_alloc(column->domain->heap, splits * sizeof(grid))};
    if (!step.grids)
        return false;
    for (size_t i = 0; i < histogram->count; i++) {
        const bh_bin *bin = &histogram->bins[i];
        if (bin->split)
            add_grid(&step, bh_ordinal(bin->min), bh_ordinal(bin->max), split_bits(bin, splits));
    }
    const bool done = fill_cells(&step, tally_covered) && replace_split_bins(histogram, &step);
    bh_free(step.grids);
    bh_free(step.cells);
    return done;
}
