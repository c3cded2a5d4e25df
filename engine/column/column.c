#include "column/column.h"

#include "column/kernels.h"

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
