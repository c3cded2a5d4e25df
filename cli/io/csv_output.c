#include "io/csv_output.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

#include "message.h"

/* ---- Plans ----------------------------------------------------------------------------------- */

typedef struct plan_writer {
    const labels *ids;
    output *out;
    float weight; /* the latest other than 1; most plans have only one */
    char weight_text[24];
} plan_writer;

/* The fewest digits that read back as the same float: 1, 0.1, 1.4285715, 1e-07. */
static void format_weight(char *text, size_t size, float weight) {
    const bool plain = weight >= 1e-4F && weight < 0x1p24F;
    /* %g drops trailing zeros, and needs no exponent if it has a digit for each whole place. */
    int digits = plain ? FLT_DIG + (weight >= 1e6F) + (weight >= 1e7F) : 1;
    do {
        if (plain)
            snprintf(text, size, "%.*g", digits, (double)weight);
        else
            snprintf(text, size, "%.*e", digits - 1, (double)weight);
    } while (strtof(text, NULL) != weight && ++digits <= FLT_DECIMAL_DIG);
}

static bool write_piece(void *context, const piece *part) {
    plan_writer *self = context;
    FILE *stream = self->out->stream;
    for (int64_t i = 0; i < part->count; i++) {
        const float weight = part->weights[i];
        if (weight != 1 && weight != self->weight) {
            self->weight = weight;
            format_weight(self->weight_text, sizeof self->weight_text, weight);
        }
        sample_ids_write(self->ids, part->ids[i], stream);
        fputc_unlocked(',', stream);
        fputs_unlocked(weight == 1 ? "1" : self->weight_text, stream);
        fputc_unlocked('\n', stream);
    }
    return output_flush(self->out);
}

bool plan_csv_write(const run *source, const labels *ids, output *out) {
    fputs("id,weight\n", out->stream);
    return run_read_all_ranks(source, write_piece, &(plan_writer){ids, out, .weight = 1});
}

/* ---- Packs ----------------------------------------------------------------------------------- */

static void write_slot(const bh_pack_config *config, int64_t slot, const int64_t *samples,
                       int64_t count, const labels *ids, FILE *stream) {
    const int64_t item = slot / config->parts;
    for (int64_t i = 0; i < count; i++) {
        fprintf(stream, "%" PRId64 ",%" PRId64 ",", item / config->ranks, item % config->ranks);
        sample_ids_write(ids, samples[i], stream);
        if (config->parts > 1)
            fprintf(stream, ",%" PRId64, slot % config->parts);
        fputc('\n', stream);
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
