#include "prune/attached.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/hash.h"

bh_status bh_check_name(const char *name, const char *what, bh_error *error) {
    if (!name || !name[0] || strlen(name) > BH_MAX_NAME)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "a %s needs a name of 1 to %d bytes", what,
                       BH_MAX_NAME);
    return BH_OK;
}

static bh_status check_values(const char *name, const void *values, bh_dtype dtype, int64_t count,
                              size_t samples, bh_error *error) {
    if (count != (int64_t)samples)
        return BH_FAIL(error, BH_ERROR_ARGUMENT,
                       "column '%s' has %" PRId64 " values, but there are %zu samples", name, count,
                       samples);
    if (!values)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "the values of column '%s' are NULL", name);
    if (!bh_dtype_is_known(dtype))
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "column '%s' has the unknown dtype %d", name,
                       (int)dtype);
    const int64_t exact = INT64_C(1) << 53;
    const int64_t *integers = values;
    for (size_t id = 0; dtype == BH_INT64 && id < samples; id++)
        if (integers[id] > exact || integers[id] < -exact)
            return BH_FAIL(error, BH_ERROR_ARGUMENT,
                           "column '%s' has %" PRId64 " for sample %zu, which is beyond 2^53 and "
                           "cannot be kept exactly",
                           name, integers[id], id);
    return BH_OK;
}

size_t bh_attached_find(const bh_attached *attached, const char *name) {
    size_t index = 0;
    while (index < attached->count && strcmp(attached->columns[index].name, name) != 0)
        index++;
    return index;
}

bh_status bh_attached_set(bh_attached *attached, const bh_domain *domain, const char *name,
                          const void *values, bh_dtype dtype, int64_t count, bh_error *error) {
    BH_TRY(bh_check_name(name, "column", error));
    BH_TRY(check_values(name, values, dtype, count, domain->length, error));
    const size_t index = bh_attached_find(attached, name);
    if (index == BH_MAX_ATTACHED)
        return BH_FAIL(error, BH_ERROR_ARGUMENT, "cannot attach '%s': the limit is %d columns",
                       name, BH_MAX_ATTACHED);
    bh_stored *copy = bh_column_import(domain, values, dtype);
    if (!copy)
        return BH_FAIL_MEMORY(error, "attaching a column");

    bh_attachment *slot = &attached->columns[index];
    bh_column_release((bh_column *)slot->values);
    slot->values = copy;
    slot->hash =
        bh_hash(copy->storage, copy->values, domain->length * bh_storage_size(copy->storage));
    memcpy(slot->name, name, strlen(name) + 1);
    attached->count += index == attached->count;
    return BH_OK;
}

void bh_attached_clear(bh_attached *attached) {
    while (attached->count > 0) {
        bh_attachment *last = &attached->columns[--attached->count];
        bh_column_release(&last->values->column);
        last->values = NULL;
    }
}
