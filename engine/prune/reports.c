#include "prune/reports.h"

#include "column/kernels.h"

bool bh_reports_open(bh_reports *reports, const bh_domain *domain, size_t channels) {
    *reports = (bh_reports){.domain = domain, .channels = channels};
    for (size_t channel = 0; channel < channels; channel++) {
        reports->arrays[channel] = bh_stored_new(domain, BH_STORAGE_F32);
        if (!reports->arrays[channel])
            return false;
        reports->fresh[channel] = reports->arrays[channel]->values;
    }
    bh_reports_reset(reports);
    return true;
}

void bh_reports_drop_adjusted(bh_reports *reports) {
    bh_column_release((bh_column *)reports->adjusted);
    reports->adjusted = NULL;
}

void bh_reports_close(bh_reports *reports) {
    bh_reports_drop_adjusted(reports);
    for (size_t channel = 0; channel < reports->channels; channel++)
        bh_column_release((bh_column *)reports->arrays[channel]);
    *reports = (bh_reports){0};
}

static void reset_slice(void *job, bh_slice slice) {
    const bh_stored *array = job;
    array->column.domain->kernels->erase(bh_stored_block(array, slice.first_block),
                                         slice.end_block - slice.first_block);
}

void bh_reports_reset(bh_reports *reports) {
    bh_reports_drop_adjusted(reports);
    for (size_t channel = 0; channel < reports->channels; channel++)
        bh_for_slices(reports->domain, reset_slice, reports->arrays[channel]);
}

static void fill_reported(const void *losses, size_t block, uint64_t *words) {
    const float *values = (const float *)losses + block * BH_BLOCK;
    for (size_t word = 0; word < BH_BLOCK_WORDS; word++) {
        words[word] = 0;
        for (size_t bit = 0; bit < 64; bit++)
            words[word] |= (uint64_t)(values[word * 64 + bit] > -INFINITY) << bit;
    }
}

bh_mask *bh_reports_mask(const bh_reports *reports) {
    return bh_mask_build(reports->domain, fill_reported, reports->fresh[BH_LOSS_CHANNEL]);
}
