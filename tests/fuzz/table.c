/* Any bytes are refused, or give a table of losses whose every value can be reached. */
#include "fuzz/fuzz.h"
#include "io/loss_table.h"
#include "io/manifest.h"
#include "message.h"

enum {
    MOST_EPOCHS_CHECKED = 8
};

static void check(const loss_table *losses, size_t size) {
    REQUIRE(losses->samples > 0 && losses->samples <= 3 * size);
    REQUIRE(losses->epochs > 0 && losses->epochs <= 3 * size);
    char text[1 << 16];
    FILE *sink = fmemopen(text, sizeof text, "w");
    REQUIRE(sink);
    for (int64_t sample = 0; sample < (int64_t)losses->samples; sample++) {
        sample_ids_write(&losses->ids, sample, sink);
        for (int64_t epoch = 0; epoch < (int64_t)losses->epochs && epoch < MOST_EPOCHS_CHECKED;
             epoch++) {
            double value;
            loss_table_gather(losses, losses->losses, epoch, &sample, 1, &value);
            for (size_t i = 0; i < losses->signal_count; i++)
                loss_table_gather(losses, losses->signal_values[i], epoch, &sample, 1, &value);
        }
    }
    fclose(sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const text_options ways[] = {
        {0}, {0}, {.separator = ' ', .skipped_lines = 1}, {.decimal = ',', .header = "id,loss"}};
    if (size == 0)
        return 0;
    say_hold();
    mapped_file file = {malloc(size), size, .copied = true};
    REQUIRE(file.bytes);
    memcpy(file.bytes, bytes, size);

    const text_options *how = &ways[size % 4];
    document source;
    if (document_adopt(&source, file, "input", how) && source.format != DOCUMENT_NPY) {
        REQUIRE(!is_manifest(&source) || source.format == DOCUMENT_JSON);
        loss_table losses;
        if (loss_table_read(&losses, &source, how, &(loss_options){0}))
            check(&losses, size);
        loss_table_free(&losses);
    }
    document_close(&source);
    return 0;
}
