#include "io/schedule_csv.h"

#include <stdlib.h>

#include "io/decimal.h"
#include "io/table/sample_ids.h"
#include "message.h"

static char *put_field(char *text, int64_t value, char after) {
    text = decimal_integer(text, (uint64_t)value);
    *text = after;
    return text + 1;
}

static void put(const char *text, const char *end, FILE *stream) {
    fwrite_unlocked(text, 1, (size_t)(end - text), stream);
}

static void write_slot(const bh_pack_config *config, int64_t slot, const int64_t *samples,
                       int64_t count, const labels *ids, FILE *stream) {
    const int64_t item = slot / config->parts;
    char before[2 * (DECIMAL_MAX + 1)];
    const char *before_end =
        put_field(put_field(before, item / config->ranks, ','), item % config->ranks, ',');
    char after[DECIMAL_MAX + 2] = {config->parts > 1 ? ',' : '\n'};
    const char *after_end =
        config->parts > 1 ? put_field(after + 1, slot % config->parts, '\n') : after + 1;
    for (int64_t i = 0; i < count; i++) {
        put(before, before_end, stream);
        sample_ids_write(ids, samples[i], stream);
        put(after, after_end, stream);
    }
}

bool schedule_csv_write(bh_packer *packer, const bh_pack_config *config, const bh_packing *packing,
                        const labels *ids, output *out) {
    const int64_t slots = packing->steps * config->ranks * config->parts;
    int64_t *offsets = calloc((size_t)(slots + 1 + packing->samples), sizeof *offsets);
    if (!offsets)
        return FAIL("out of memory");
    int64_t *samples = offsets + slots + 1;
    const bool read = (bh_packer_offsets(packer, 0, slots + 1, offsets) == BH_OK &&
                       bh_packer_read(packer, 0, packing->samples, samples, NULL) == BH_OK) ||
                      FAIL("%s", bh_packer_error(packer)->message);
    if (read)
        fputs(config->parts > 1 ? "step,rank,id,part\n" : "step,rank,id\n", out->stream);
    for (int64_t slot = 0; read && slot < slots && !ferror(out->stream); slot++)
        write_slot(config, slot, samples + offsets[slot], offsets[slot + 1] - offsets[slot], ids,
                   out->stream);
    free(offsets);
    return read && output_flush(out);
}
