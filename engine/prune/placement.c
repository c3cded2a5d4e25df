#include "prune/placement.h"

#include <string.h>

#include "base/error.h"

static bool has_gpu(const bh_placement *placement) {
    return placement->device.table != placement->host.table;
}

/* A graph can be launched after the run is done, but that must not change the run. */
static bool takes_reports(const bh_placement *placement) {
    return placement->behind.status == BH_OK && !placement->host.course->schedule.done;
}

void bh_placement_init(bh_placement *placement, const bh_course *course, bh_reports *reports) {
    const bh_device host = {.table = &bh_cpu_table, .course = course, .reports = reports};
    *placement = (bh_placement){.host = host, .device = host};
}

void bh_placement_close(bh_placement *placement) {
    placement->device.table->close(&placement->device);
    bh_free(placement->largest);
    bh_placement_init(placement, placement->host.course, placement->host.reports);
}

/* ---- Coming and going ------------------------------------------------------------------------ */

bh_status bh_placement_attach(bh_placement *placement, const bh_device_table *table, int32_t index,
                              bh_error *error) {
    if (has_gpu(placement) && placement->device.index == index)
        return BH_OK;
    if (has_gpu(placement))
        return BH_FAIL(error, BH_ERROR_ORDER,
                       "the pruner is on GPU %d, so it cannot use GPU %d: detach it first",
                       placement->device.index, index);
    int32_t count;
    BH_TRY(table->count(&count, error));
    if (index < 0 || index >= count)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "there is no GPU %d: they go from 0 to %d", index,
                       count - 1);

    placement->device.table = table;
    placement->device.index = index;
    bh_status status = table->open(&placement->device, error);
    if (status == BH_OK)
        status = table->begin_epoch(&placement->device, error);
    if (status != BH_OK)
        bh_placement_close(placement);
    return status;
}

void bh_placement_detach(bh_placement *placement, bh_events *events) {
    bh_error problem;
    bh_status status = bh_placement_collect(placement, &problem);
    if (status == BH_ERROR_ARGUMENT) {
        bh_events_warn(events, "%s", problem.message);
        status = bh_placement_collect(placement, &problem);
    }
    if (status != BH_OK)
        bh_events_warn(events, "the GPU's latest reports are lost: %s", problem.message);
    bh_placement_close(placement);
}

bh_status bh_placement_require_gpu(const bh_placement *placement, bh_error *error) {
    if (!has_gpu(placement))
        return BH_FAIL(error, BH_ERROR_ORDER,
                       "cannot report from a GPU: attach the pruner to it first");
    if (placement->behind.status != BH_OK)
        return BH_FAIL(error, BH_ERROR_DEVICE, "the GPU lacks the current plan: %.900s",
                       placement->behind.message);
    return BH_OK;
}

/* ---- Keeping in step ------------------------------------------------------------------------- */

static bool catch_up(bh_placement *placement) {
    bh_device *device = &placement->device;
    placement->behind.status = device->table->begin_epoch(device, &placement->behind);
    return placement->behind.status == BH_OK;
}

void bh_placement_begin_epoch(bh_placement *placement, bh_events *events) {
    if (!catch_up(placement))
        bh_events_warn(events, "the GPU lacks the current plan: %s", placement->behind.message);
}

bh_status bh_placement_wait(bh_placement *placement, bh_error *error) {
    if (placement->behind.status != BH_OK && !catch_up(placement))
        return bh_placement_require_gpu(placement, error);
    return placement->device.table->wait(&placement->device, error);
}

bh_status bh_placement_collect(bh_placement *placement, bh_error *error) {
    bh_device *device = &placement->device;
    BH_TRY(bh_placement_wait(placement, error));
    return takes_reports(placement) ? device->table->collect(device, error) : BH_OK;
}

/* ---- Merging the ranks' reports -------------------------------------------------------------- */

bh_status bh_placement_prepare_merge(bh_placement *placement, const bh_team *team,
                                     bh_error *error) {
    bh_device *device = &placement->device;
    const bh_reports *reports = device->reports;
    const bool signals = reports->channels > 1;
    placement->lent = NULL;
    if (signals && team->transport.ranks > 1 && !placement->largest) {
        placement->largest =
            bh_alloc(reports->domain->heap, bh_reports_stride(reports) * sizeof(float));
        if (!placement->largest)
            return BH_FAIL_MEMORY(error, "merging the ranks' signals");
    }
    if (signals || !has_gpu(placement) || !team->transport.reduce_max_device ||
        !takes_reports(placement))
        return bh_placement_collect(placement, error);
    BH_TRY(bh_placement_wait(placement, error));
    return device->table->lend(device, &placement->lent, error);
}

/* The losses go first, so that each rank drops the signals of those that lost. */
static bh_status merge_with_signals(bh_reports *reports, float *largest, bh_team *team,
                                    bh_error *error) {
    const size_t stride = bh_reports_stride(reports);
    memcpy(largest, reports->fresh[BH_LOSS_CHANNEL], stride * sizeof *largest);
    BH_TRY(bh_team_reduce_max(team, largest, stride, false, error));
    for (size_t id = 0; id < stride; id++)
        bh_report_loss(reports, id, largest[id]);
    for (size_t channel = 1; channel < reports->channels; channel++)
        BH_TRY(bh_team_reduce_max(team, reports->fresh[channel], stride, false, error));
    return BH_OK;
}

bh_status bh_placement_merge(bh_placement *placement, bh_team *team, bh_error *error) {
    bh_device *device = &placement->device;
    bh_reports *reports = device->reports;
    if (placement->largest) {
        const bh_status status = merge_with_signals(reports, placement->largest, team, error);
        bh_free(placement->largest);
        placement->largest = NULL;
        return status;
    }
    float *lent = placement->lent;
    BH_TRY(bh_team_reduce_max(team, lent ? lent : reports->fresh[BH_LOSS_CHANNEL],
                              bh_reports_stride(reports), lent != NULL, error));
    return lent ? device->table->collect(device, error) : BH_OK;
}
