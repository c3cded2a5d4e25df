/* Checkpoints that must be refused, those of other releases, and writing one. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/random.h"
#include "prune/pruner.h"
#include "support/elaborate.h"

static blob checkpoint_of(bh_config config) {
    rig *run = elaborate_open(config);
    elaborate_run(run, 2, 10);
    const blob saved = rig_save(run);
    rig_close(run);
    return saved;
}

static bh_status load(rig *run, blob saved, unsigned flags) {
    return bh_pruner_load_buffer(run->pruner, saved.bytes, saved.size, flags);
}

static bool note_largest(void *largest, size_t growth) {
    if (growth > *(size_t *)largest)
        *(size_t *)largest = growth;
    return true;
}

/* Refused with the reason, before anything changes and without a large allocation. */
static void assert_load_refused(rig *run, blob saved, unsigned flags, const char *reason) {
    const blob before = rig_save(run);
    const int64_t memory = rig_stats(run).memory_bytes;
    size_t largest = 0;
    run->pruner->runner.heap.guard = (bh_heap_guard){note_largest, &largest};
    const bh_status status = load(run, saved, flags);
    run->pruner->runner.heap.guard = (bh_heap_guard){0};
    assert_refused(run, status, BH_ERROR_CHECKPOINT, reason);
    assert_in_range(largest, 0, 64 << 10);
    assert_int_equal(rig_stats(run).memory_bytes, memory);
    const blob after = rig_save(run);
    assert_true(same_bytes(after, before));
    free(before.bytes);
    free(after.bytes);
}

/* ---- From another run ------------------------------------------------------------------------ */

#define ASSERT_MISMATCH(change, flags, reason)            \
    do {                                                  \
        bh_config config = ours;                          \
        change;                                           \
        rig *other = elaborate_open(config);              \
        assert_load_refused(other, saved, flags, reason); \
        rig_close(other);                                 \
    } while (0)

TEST(each_setting_that_plans_depend_on_must_match) {
    bh_config ours = elaborate_config(FORM_EACH);
    ours.samples = 30000; /* so that its arrays count as large */
    const blob saved = checkpoint_of(ours);
    static const char *const other_signals[] = {"reward"};
    const unsigned any = BH_LOAD_NEW_SCHEDULE;
    ASSERT_MISMATCH(config.samples = 101, any, "samples = 30000, and this one 101");
    ASSERT_MISMATCH(config.seed = 12, any, "seed = 11, and this one 12");
    ASSERT_MISMATCH(config.score_decay = 0.5, any, "score_decay = 0.25, and this one 0.5");
    ASSERT_MISMATCH(config.decay_from_zero = true, any, "decay_from_zero");
    ASSERT_MISMATCH(config.normalize_weights = true, any, "normalize_weights");
    ASSERT_MISMATCH(config.signal_count = 0, any, "signal_count = 1, and this one 0");
    ASSERT_MISMATCH(config.signals = other_signals, any, "'margin', and this one's 'reward'");
    ASSERT_MISMATCH(config.fingerprint = "other", any, "edition', and this one's 'other'");
    ASSERT_MISMATCH(config.fingerprint = NULL, any, "fingerprint");
    free(saved.bytes);
}

TEST(the_schedule_changes_only_on_request_and_within_reason) {
    bh_config ours = elaborate_config(FORM_EACH);
    ours.save = 0.25;
    const blob saved = checkpoint_of(ours);
    ASSERT_MISMATCH(config.epochs = 7, 0, "epochs = 6, and this one 7 (a new schedule");
    ASSERT_MISMATCH(config.save = 0.5, 0, "save = 0.25, and this one 0.5 (a new schedule");
    ASSERT_MISMATCH(config.save = BH_NO_BUDGET, 0, "only the saved one has a budget");
    ASSERT_MISMATCH(config.step_size = 5, 0, "step_size = 0, and this one 5 (a new schedule");
    ASSERT_MISMATCH(config.save = 0.9, BH_LOAD_NEW_SCHEDULE, "trained on 130 samples");
    ours.save = BH_NO_BUDGET;
    ASSERT_MISMATCH(config.epochs = 2, BH_LOAD_NEW_SCHEDULE, "is in epoch 3");
    free(saved.bytes);
}

TEST(columns_must_hold_the_same_values_of_whatever_type) {
    const blob saved = checkpoint_of(elaborate_config(FORM_EACH));
    rig *run = rig_open_config(elaborate_config(FORM_EACH));
    assert_load_refused(run, saved, 0, "column 'label' (attach it before loading)");
    double labels[100];
    for (int id = 0; id < 100; id++)
        labels[id] = id == 99 ? 1 : id % 3;
    assert_ok(run, bh_pruner_attach(run->pruner, "new", labels, BH_FLOAT64, 100));
    assert_ok(run, bh_pruner_attach(run->pruner, "label", labels, BH_FLOAT64, 100));
    assert_load_refused(run, saved, 0, "column 'label' had other values");
    labels[99] = 0;
    assert_ok(run, bh_pruner_attach(run->pruner, "label", labels, BH_FLOAT64, 100));
    rig_load(run, saved, 0);
    free(saved.bytes);
    rig_close(run);
}

/* ---- Damaged --------------------------------------------------------------------------------- */

TEST(every_truncation_is_refused) {
    const blob saved = checkpoint_of(elaborate_config(FORM_EACH));
    rig *run = elaborate_open(elaborate_config(FORM_EACH));
    for (size_t size = 0; size < saved.size; size++) {
        const blob cut = {memcpy(zeroed(size, 1), saved.bytes, size), size};
        assert_load_refused(run, cut, 0, size ? "is cut short" : "is empty");
        free(cut.bytes);
    }
    assert_load_refused(run, (blob){saved.bytes, saved.size + 1}, 0, "has been altered");
    free(saved.bytes);
    rig_close(run);
}

TEST(a_change_of_any_byte_is_refused) {
    const blob saved = checkpoint_of(elaborate_config(FORM_EACH));
    rig *run = elaborate_open(elaborate_config(FORM_EACH));
    unsigned char *bytes = (unsigned char *)saved.bytes;
    for (size_t at = 0; at < saved.size; at++) {
        const unsigned char flip = (unsigned char)(1 + 255 * bh_random_unit(5, at));
        bytes[at] ^= flip;
        assert_load_refused(run, saved, 0,
                            at < sizeof(bh_container_header) ? "the checkpoint " : "checksum");
        bytes[at] ^= flip;
    }
    rig_load(run, saved, 0);
    free(saved.bytes);
    rig_close(run);
}

/* With the checksum mended, most bytes are just other data. Lengths and counts must be doubted. */
TEST(a_huge_number_anywhere_allocates_little) {
    const blob saved = checkpoint_of(elaborate_config(FORM_EACH));
    const blob copy = {zeroed(saved.size, 1), saved.size};
    rig *run = elaborate_open(elaborate_config(FORM_EACH));
    size_t largest = 0;
    int refused = 0;
    run->pruner->runner.heap.guard = (bh_heap_guard){note_largest, &largest};
    for (size_t at = sizeof(bh_container_header); at + 16 <= saved.size; at++) {
        uint64_t word;
        memcpy(&word, saved.bytes + at, sizeof word);
        if (word == 0 || word > saved.size || (word & 0xff) == 0)
            continue;
        memcpy(copy.bytes, saved.bytes, saved.size);
        copy.bytes[at + 3] = 0x7f;
        mend_checkpoint(copy);
        refused += load(run, copy, 0) == BH_ERROR_CHECKPOINT;
    }
    assert_in_range(refused, 30, 1000);
    assert_in_range(largest, 0, 256 << 10);
    free(copy.bytes);
    free(saved.bytes);
    rig_close(run);
}

/* ---- From another release -------------------------------------------------------------------- */

TEST(a_newer_version_is_refused) {
    const blob saved = checkpoint_of(elaborate_config(FORM_EACH));
    rig *run = elaborate_open(elaborate_config(FORM_EACH));
    saved.bytes[offsetof(bh_container_header, version)] = BH_FORMAT_VERSION + 1;
    mend_checkpoint(saved);
    assert_load_refused(run, saved, 0, "from a newer billhook: it has format version");
    free(saved.bytes);
    rig_close(run);
}

static blob with_section(blob saved, bh_section_header added) {
    const size_t at = sizeof(bh_container_header);
    const size_t growth = sizeof added + added.size;
    const blob longer = {zeroed(saved.size + growth, 1), saved.size + growth};
    memcpy(longer.bytes, saved.bytes, at);
    memcpy(longer.bytes + at, &added, sizeof added);
    memcpy(longer.bytes + at + growth, saved.bytes + at, saved.size - at);
    mend_checkpoint(longer);
    return longer;
}

TEST(an_unknown_section_is_skipped_unless_it_is_required) {
    const blob saved = checkpoint_of(elaborate_config(FORM_EACH));
    const blob required = with_section(saved, (bh_section_header){"FUTURE", 5});
    const blob optional = with_section(saved, (bh_section_header){"future", 5});
    rig *run = elaborate_open(elaborate_config(FORM_EACH));
    assert_load_refused(run, required, 0, "does not know its section FUTURE");
    rig_load(run, optional, 0);
    const blob again = rig_save(run);
    assert_true(same_bytes(again, saved));

    *(char *)memmem(saved.bytes, saved.size, "SCHEDULE", 8) = 's';
    mend_checkpoint(saved);
    assert_load_refused(run, saved, 0, "it has no section SCHEDULE");
    free(again.bytes);
    free(optional.bytes);
    free(required.bytes);
    free(saved.bytes);
    rig_close(run);
}

/* ---- Writing --------------------------------------------------------------------------------- */

TEST(bad_arguments) {
    rig *run = rig_open(.samples = 10);
    bh_pruner *pruner = run->pruner;
    char small[64];
    size_t size = 0;
    assert_refused(run, bh_pruner_save_buffer(pruner, small, sizeof small, &size),
                   BH_ERROR_ARGUMENT, "the buffer has 64");
    assert_refused(run, bh_pruner_save_buffer(pruner, NULL, 0, NULL), BH_ERROR_ARGUMENT, "NULL");
    assert_refused(run, bh_pruner_save(pruner, ""), BH_ERROR_ARGUMENT, "needs a path");
    assert_refused(run, bh_pruner_save(pruner, "."), BH_ERROR_FILE, "not a regular file");
    assert_refused(run, bh_pruner_save(pruner, "no/run"), BH_ERROR_FILE, "no/run: No such file");
    assert_refused(run, bh_pruner_load(pruner, NULL, 0), BH_ERROR_ARGUMENT, "NULL");
    assert_refused(run, bh_pruner_load(pruner, ".", 0), BH_ERROR_FILE, "not a regular file");
    assert_refused(run, bh_pruner_load_buffer(pruner, NULL, 9, 0), BH_ERROR_CHECKPOINT, "empty");
    assert_ok(run, bh_pruner_save(pruner, "run"));
    assert_refused(run, bh_pruner_load(pruner, "run", 2), BH_ERROR_ARGUMENT, "unknown flags");
    const blob stored = read_file("run");
    assert_int_equal(size, stored.size);
    free(stored.bytes);
    rig_close(run);
}

TEST(what_a_killed_save_left_behind_is_reused) {
    rig *run = rig_open(.samples = 10);
    write_text("run.partial", "");
    assert_int_equal(truncate("run.partial", 1 << 20), 0);
    assert_ok(run, bh_pruner_save(run->pruner, "run"));
    assert_ok(run, bh_pruner_load(run->pruner, "run", 0));
    assert_int_not_equal(access("run.partial", F_OK), 0);
    rig_close(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(each_setting_that_plans_depend_on_must_match),
        scratch_test(the_schedule_changes_only_on_request_and_within_reason),
        scratch_test(columns_must_hold_the_same_values_of_whatever_type),
        scratch_test(every_truncation_is_refused),
        scratch_test(a_change_of_any_byte_is_refused),
        scratch_test(a_huge_number_anywhere_allocates_little),
        scratch_test(a_newer_version_is_refused),
        scratch_test(an_unknown_section_is_skipped_unless_it_is_required),
        scratch_test(bad_arguments),
        scratch_test(what_a_killed_save_left_behind_is_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
