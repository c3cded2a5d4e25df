#include "io/plan_csv.h"

#include "io/decimal.h"

static bool write_piece(void *context, const piece *part) {
    output *out = context;
    char text[1 << 16];
    const char *const full = text + sizeof text - 2 * (size_t)(DECIMAL_MAX + 1);
    for (int64_t i = 0; i < part->count;) {
        char *end = text;
        for (; i < part->count && end <= full; i++) {
            end = decimal_integer(end, (uint64_t)part->ids[i]);
            *end++ = ',';
            end = decimal_float(end, part->weights[i]);
            *end++ = '\n';
        }
        fwrite(text, 1, (size_t)(end - text), out->stream);
    }
    return output_flush(out);
}

typedef struct naming {
    const labels *ids;
    output *out;
} naming;

static bool write_named_piece(void *context, const piece *part) {
    const naming *job = context;
    for (int64_t i = 0; i < part->count; i++) {
        char weight[DECIMAL_MAX + 2] = ",";
        char *end = decimal_float(weight + 1, part->weights[i]);
        *end++ = '\n';
        sample_ids_write(job->ids, part->ids[i], job->out->stream);
        fwrite(weight, 1, (size_t)(end - weight), job->out->stream);
    }
    return output_flush(job->out);
}

bool plan_csv_write(const run *source, const labels *ids, output *out) {
    fputs("id,weight\n", out->stream);
    if (sample_ids_are_numbers(ids))
        return run_read_all_ranks(source, write_piece, out);
    return run_read_all_ranks(source, write_named_piece, &(naming){ids, out});
}
