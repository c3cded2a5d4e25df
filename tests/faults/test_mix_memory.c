/* Fails the nth allocation of the mixer's and the meters' calls: alone, and all from there on. */
#include <stdlib.h>
#include <string.h>

#include "billhook/meter.h"
#include "faults/inject.h"
#include "support/mixing.h"
#include "support/scratch.h"

/* test_memory.c fails every allocation of the interpreter, so a sample of those will do. */
enum {
    STRIDE_IN_SCRIPTS = 23
};

typedef bh_status (*action)(void);
typedef const bh_error *(*failure)(void);

/* Repeats an action until it works, and has `unchanged` look after each failure. */
static void sweep(bool lasting, action act, failure unchanged) {
    long failures = 0;
    for (fault wanted = {FAULT_MEMORY, 1, lasting};; wanted.nth++, failures++) {
        fault_arm(wanted);
        const bh_status status = act();
        const bool struck = fault_disarm();
        if (status == BH_OK)
            break;
        assert_true(struck && status == BH_ERROR_MEMORY);
        assert_int_equal(fault_blocks_gained(), 0);
        if (strstr(unchanged()->message, "while running"))
            wanted.nth += STRIDE_IN_SCRIPTS - 1;
    }
    assert_true(failures > 0);
}

static bh_error error;

/* ---- The mixer ------------------------------------------------------------------------------- */

static bh_mixer *mixer;
static blob before;

static blob save(void) {
    blob saved = {0};
    assert_int_equal(bh_mixer_save_buffer(mixer, NULL, 0, &saved.size), BH_OK);
    saved.bytes = zeroed(saved.size, 1);
    assert_int_equal(bh_mixer_save_buffer(mixer, saved.bytes, saved.size, &saved.size), BH_OK);
    return saved;
}

static bh_status open_mixer(void) {
    const bh_mixer_config config = mixing_config();
    return bh_mixer_open(&config, &mixer, &error);
}

static bh_status reload(void) {
    return bh_mixer_reload(mixer, NULL, NULL, "{\"power\": 2}");
}

static bh_status draw(void) {
    return bh_mixer_draw(mixer, &(bh_draw)BH_DRAW_INIT);
}

static bh_status load(void) {
    return bh_mixer_load(mixer, "saved", 0);
}

static const bh_error *no_mixer(void) {
    assert_null(mixer);
    return &error;
}

static const bh_error *same_mixer(void) {
    const blob now = save();
    assert_true(same_bytes(now, before));
    free(now.bytes);
    return bh_mixer_error(mixer);
}

static void try_on_mixer(const bool *lasting, action act) {
    before = save();
    if (lasting)
        sweep(*lasting, act, same_mixer);
    else
        assert_int_equal(act(), BH_OK);
    free(before.bytes);
}

/* Without faults if `lasting` is NULL. Gives the last checkpoint. */
static blob live_through(const bool *lasting) {
    char drawn[MIXING_STEPS + 1] = "";
    if (lasting)
        sweep(*lasting, open_mixer, no_mixer);
    else
        assert_int_equal(open_mixer(), BH_OK);
    assert_int_equal(mixing_run(mixer, 16, NULL, drawn), BH_OK);
    try_on_mixer(lasting, reload);
    try_on_mixer(lasting, draw);
    assert_int_equal(bh_mixer_save(mixer, "saved"), BH_OK);
    assert_int_equal(mixing_run(mixer, 3, NULL, drawn), BH_OK);
    try_on_mixer(lasting, load);
    assert_int_equal(mixing_run(mixer, 20, NULL, drawn), BH_OK);
    const blob last = save();
    bh_mixer_close(mixer);
    return last;
}

TEST(a_mixer_survives) {
    const blob expected = live_through(NULL);
    for (int lasting = 0; lasting < 2; lasting++) {
        const blob last = live_through(&(bool){lasting});
        assert_true(same_bytes(last, expected));
        free(last.bytes);
    }
    free(expected.bytes);
}

/* ---- Meters ---------------------------------------------------------------------------------- */

static bh_meters *meters;
static bh_meter *meter;

static bh_status open_meters(void) {
    return bh_meters_open(NULL, 0, &meters, &error);
}

static bh_status get_meter(void) {
    return bh_meters_get(meters, "loss", &meter);
}

static bh_status update(void) {
    return bh_meter_update(meter, 1, 1);
}

static const bh_error *no_meters(void) {
    assert_true(!meters || !bh_meters_name(meters, 0));
    return &error;
}

static const bh_error *same_meter(void) {
    bh_reading reading = BH_READING_INIT;
    assert_int_equal(bh_meter_read(meter, &reading), BH_OK);
    assert_true(reading.held == BH_DEFAULT_WINDOW && reading.count == BH_DEFAULT_WINDOW);
    return &error;
}

TEST(meters_survive) {
    error = (bh_error){0};
    sweep(false, open_meters, no_meters);
    sweep(false, get_meter, no_meters);
    bh_meters_close(meters);

    assert_int_equal(bh_meter_open(INT64_MAX, &meter, NULL), BH_OK);
    for (int i = 0; i < BH_DEFAULT_WINDOW; i++)
        assert_int_equal(update(), BH_OK);
    sweep(false, update, same_meter);
    bh_meter_close(meter);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_mixer_survives),
        cmocka_unit_test(meters_survive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
