#include "support/subset.h"

static bool belongs(subset_shape shape, size_t id, size_t length, double draw) {
    switch (shape) {
    case SUBSET_COMPLETE:
        return true;
    case SUBSET_ONLY_LAST:
        return id == length - 1;
    case SUBSET_SPARSE:
        return draw < 0.01;
    case SUBSET_HALF:
        return draw < 0.5;
    case SUBSET_DENSE:
        return draw < 0.99;
    case SUBSET_CLUSTERED:
        return id / 2500 % 2 == 0 || draw < 0.001;
    default:
        return false;
    }
}

bh_mask *subset_new(const bh_domain *domain, subset_shape shape, bh_key key) {
    bh_mask *mask = bh_mask_none(domain);
    for (size_t id = 0; id < domain->length; id++)
        if (belongs(shape, id, domain->length, bh_random_unit(bh_key_branch(key, shape), id)))
            bh_mask_add(mask, id);
    bh_mask_seal(mask);
    return mask;
}
