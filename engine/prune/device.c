#include "prune/device.h"

#include <inttypes.h>

#include "base/error.h"

bh_status bh_device_blame(const bh_device *device, bh_fault fault, bh_error *error) {
    if (fault.kind == BH_FAULT_OFFSET)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "offset %" PRId64 " is %" PRId64
                       ", but offsets must rise within the length of %" PRId64,
                       fault.entry, fault.value, fault.length);
    if (fault.kind == BH_FAULT_RANGE)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "id %" PRId64 " (entry %" PRId64
                       " of the batch) is out of range: ids go from 0 to %zu",
                       fault.value, fault.entry, device->reports->domain->length - 1);
    if (!bh_device_planned(device))
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "id %" PRId64 " (entry %" PRId64 " of the batch) was reported while there "
                       "was no plan: a captured step was probably launched outside the run",
                       fault.value, fault.entry);
    return BH_FAIL(error, BH_ERROR_ARGUMENT,
                   "id %" PRId64 " (entry %" PRId64 " of the batch) is not in the plan of "
                   "epoch %" PRId64 ": the batch is probably from an earlier plan, another "
                   "sampler or validation (a score-only report takes any id)",
                   fault.value, fault.entry, device->course->schedule.epoch);
}
