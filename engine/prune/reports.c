#include "prune/reports.h"

bool bh_reports_open(bh_reports *reports, const bh_domain *domain, size_t channels) {
    *reports = (bh_reports){.domain = domain, .channels = channels};
    float *all = bh_alloc(domain->heap, bh_reports_length(reports) * sizeof(float));
    if (!all)
        return false;
    for (size_t channel = 0; channel < channels; channel++)
        reports->fresh[channel] = all + channel * domain->blocks * BH_BLOCK;
    bh_reports_reset(reports);
    return true;
}

void bh_reports_close(bh_reports *reports) {
    bh_free(reports->fresh[0]);
    *reports = (bh_reports){0};
}

static void reset_slice(void *job, bh_slice slice) {
    float *fresh = job;
    for (size_t id = slice.first_block * BH_BLOCK; id < slice.end_block * BH_BLOCK; id++)
        fresh[id] = -INFINITY;
}

void bh_reports_reset(bh_reports *reports) {
    for (size_t channel = 0; channel < reports->channels; channel++)
        bh_for_slices(reports->domain, reset_slice, reports->fresh[channel]);
}
