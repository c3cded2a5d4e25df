#include <string.h>

#include "billhook/meter.h"
#include "support/check.h"

static bh_meter *meter_of(int64_t window, const double *values, size_t count) {
    bh_meter *meter = NULL;
    assert_int_equal(bh_meter_open(window, &meter, NULL), BH_OK);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(bh_meter_update(meter, values[i], 1), BH_OK);
    return meter;
}

static bh_reading reading_of(bh_meter *meter) {
    bh_reading reading = BH_READING_INIT;
    assert_int_equal(bh_meter_read(meter, &reading), BH_OK);
    return reading;
}

TEST(the_window_forgets_and_the_total_does_not) {
    bh_meter *meter = meter_of(4, (double[]){100, 4, 1, 3}, 4);
    assert_int_equal(bh_meter_update(meter, 2, 6), BH_OK);
    const bh_reading reading = reading_of(meter);
    assert_same(reading.latest, 2);
    assert_same(reading.max, 4);
    assert_same(reading.median, 2);
    assert_same(reading.window_mean, 2.5);
    assert_same(reading.mean, 12);
    double latest[2];
    assert_int_equal(bh_meter_values(meter, latest, 2), 4);
    assert_true(latest[0] == 3 && latest[1] == 2);

    assert_int_equal(bh_meter_update(meter, NAN, 0), BH_OK);
    assert_same(reading_of(meter).mean, 12);
    assert_int_equal(bh_meter_restore(meter, &(bh_reading)BH_READING_INIT, NULL), BH_OK);
    assert_same(reading_of(meter).median, NAN);
    assert_same(reading_of(meter).mean, NAN);
    bh_meter_close(meter);
}

TEST(a_set_finds_makes_and_shows_its_meters) {
    bh_meters *meters = NULL;
    assert_int_equal(bh_meters_open(NULL, 0, &meters, NULL), BH_OK);
    bh_meter *rate = meter_of(1, (double[]){3, 1}, 2);
    bh_meter *loss = NULL;
    bh_meter *again = NULL;
    assert_int_equal(bh_meters_add(meters, "rate", rate), BH_OK);
    assert_int_equal(bh_meters_get(meters, "loss", &loss), BH_OK);
    assert_int_equal(bh_meters_get(meters, "loss", &again), BH_OK);
    assert_ptr_equal(loss, again);
    assert_int_equal(bh_meters_add(meters, "loss", rate), BH_ERROR_ARGUMENT);
    assert_contains(bh_meters_error(meters)->message, "'loss' already");
    assert_int_equal(bh_meters_sync(meters), BH_OK);

    char text[64];
    bh_meters_text(meters, ", ", text, sizeof text);
    assert_string_equal(text, "rate: 1.0000 (2.0000), loss: nan (nan)");
    bh_meters_close(meters);
    bh_meter_close(rate);
}

static void assert_line(const bh_progress *progress, const char *expected) {
    char text[128];
    for (size_t capacity = 1; capacity <= sizeof text; capacity++) {
        assert_int_equal(bh_progress_line(progress, text, capacity), strlen(expected));
        assert_true(strlen(text) < capacity && strncmp(text, expected, capacity - 1) == 0);
    }
}

TEST(the_progress_line_has_what_is_known) {
    bh_progress progress = BH_PROGRESS_INIT;
    assert_line(&progress, "");
    progress.delimiter = " ";
    progress.step_time = meter_of(1, (double[]){50, 150}, 2);
    progress.done = 2;
    assert_line(&progress, "[1] time: 150.0000");
    progress.share = 0.25;
    assert_line(&progress, "[ 25%] eta: 0:10:00 time: 150.0000");
    progress.header = "Train";
    progress.length = 1002;
    progress.meters = "loss: 1";
    progress.data_time = meter_of(2, (double[]){1, 2}, 2);
    progress.peak_gpu_bytes = INT64_C(3) << 30;
    assert_line(&progress, "Train [   1/1002] eta: 1 day, 3:46:40 loss: 1 time: 150.0000 "
                           "data: 1.5000 max mem: 3072");
    char text[64];
    bh_progress_summary(&progress, text, sizeof text);
    assert_string_equal(text, "Train Total time: 0:03:20 (100.0000 s / it)");
    bh_meter_close(progress.step_time);
    bh_meter_close(progress.data_time);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_window_forgets_and_the_total_does_not),
        cmocka_unit_test(a_set_finds_makes_and_shows_its_meters),
        cmocka_unit_test(the_progress_line_has_what_is_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
