#include "prune/reports.h"

bool bh_reports_open(bh_reports *reports, const bh_domain *domain, size_t channels) {
    *reports = (bh_reports){.domain = domain, .channels = channels};
    for (size_t channel = 0; channel < channels; channel++) {
        reports->fresh[channel] = bh_alloc(domain->heap, domain->blocks * BH_BLOCK * sizeof(float));
        if (!reports->fresh[channel])
            return false;
    }
    bh_reports_reset(reports);
    return true;
}

void bh_reports_close(bh_reports *reports) {
    for (size_t channel = 0; channel < reports->channels; channel++)
        bh_free(reports->fresh[channel]);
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
