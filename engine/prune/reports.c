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

void bh_reports_close(bh_reports *reports) {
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
    for (size_t channel = 0; channel < reports->channels; channel++)
        bh_for_slices(reports->domain, reset_slice, reports->arrays[channel]);
}
