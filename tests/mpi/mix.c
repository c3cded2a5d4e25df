/* Usage: mpirun -n 3 mix
 *
 * Tests the mixer and the meters between real processes. Each rank that passes prints "passed". */
#include <stdio.h>
#include <string.h>

#include "billhook/meter.h"
#include "billhook/mpi.h"
#include "faults/inject.h"
#include "support/contract.h"
#include "support/mixing.h"

static bh_error error;
static bh_transport *mpi;
static bh_transport counted; /* the same, but it counts */
static int exchanges;
static int warnings;
static int rank;

static bh_status count_gather(void *user, const void *mine, void *all, size_t size, double seconds,
                              bh_error *problem) {
    exchanges++;
    return mpi->gather(user, mine, all, size, seconds, problem);
}

static bh_status count_reduction(void *user, float *values, size_t count, double seconds,
                                 bh_error *problem) {
    exchanges++;
    return mpi->reduce_max(user, values, count, seconds, problem);
}

static bh_status count_broadcast(void *user, void *bytes, size_t size, int32_t root, double seconds,
                                 bh_error *problem) {
    exchanges++;
    return mpi->broadcast(user, bytes, size, root, seconds, problem);
}

static void count_warning(void *user, const char *message) {
    (void)user, (void)message;
    warnings++;
}

/* ---- The mixer ------------------------------------------------------------------------------- */

static bh_status try_open(bh_mixer_config config, bh_mixer **mixer) {
    config.transport = &counted;
    config.on_warning = count_warning;
    warnings = 0;
    return bh_mixer_open(&config, mixer, &error);
}

static bh_mixer *open_together(bh_mixer_config config) {
    bh_mixer *mixer = NULL;
    REQUIRE_OK(try_open(config, &mixer), &error);
    return mixer;
}

/* Ends both runs, and requires the very same checkpoint of them: draws, losses and weights. */
static void require_same_end(bh_mixer *together, bh_mixer *alone) {
    bh_mixer *mixers[] = {together, alone};
    static char saved[2][4096];
    size_t sizes[2];
    for (size_t i = 0; i < 2; i++) {
        char drawn[MIXING_STEPS + 1] = "";
        REQUIRE(mixing_run(mixers[i], INT64_MAX, i == 0 ? mpi : NULL, drawn) == BH_DONE);
        REQUIRE(bh_mixer_sync(mixers[i]) == BH_OK);
        REQUIRE(bh_mixer_save_buffer(mixers[i], saved[i], sizeof saved[i], &sizes[i]) == BH_OK);
        bh_mixer_close(mixers[i]);
    }
    REQUIRE(sizes[0] == sizes[1] && memcmp(saved[0], saved[1], sizes[0]) == 0);
}

static bh_mixer *open_alone(void) {
    const bh_mixer_config config = mixing_config();
    bh_mixer *mixer = NULL;
    REQUIRE_OK(bh_mixer_open(&config, &mixer, &error), &error);
    return mixer;
}

static void ranks_resume_from_rank_0_and_mix_as_one_process(void) {
    bh_mixer *mixer = open_together(mixing_config());
    char drawn[MIXING_STEPS + 1] = "";
    char saved[4096];
    size_t size = 0;
    REQUIRE(mixing_run(mixer, 21, mpi, drawn) == BH_OK);
    REQUIRE_ERROR(bh_mixer_save_buffer(mixer, NULL, 0, &size), bh_mixer_error(mixer), "sync");
    REQUIRE(bh_mixer_sync(mixer) == BH_OK);
    REQUIRE(bh_mixer_save_buffer(mixer, saved, sizeof saved, &size) == BH_OK);
    MPI_Bcast(saved, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD);
    bh_mixer_close(mixer);

    mixer = open_together(mixing_config());
    REQUIRE(rank == 1 || bh_mixer_load_buffer(mixer, saved, size, 0) == BH_OK);
    REQUIRE_ERROR(mixing_run(mixer, 1, mpi, drawn), bh_mixer_error(mixer), "the mixer's step");
    REQUIRE(bh_mixer_load_buffer(mixer, saved, size, 0) == BH_OK);
    require_same_end(mixer, open_alone());
}

static void rank_0s_change_counts_although_another_runs_out_of_memory(void) {
    bh_mixer *mixer = open_together(mixing_config());
    bh_mixer *alone = open_alone();
    REQUIRE(bh_mixer_reload(alone, NULL, NULL, "{\"power\": 3}") == BH_OK);
    REQUIRE(rank != 0 || bh_mixer_reload(mixer, NULL, NULL, "{\"power\": 3}") == BH_OK);
    bh_status status = BH_ERROR_MEMORY;
    long nth = 1;
    for (; status == BH_ERROR_MEMORY; nth += nth < 20 ? 1 : 401) {
        if (rank == 1)
            fault_arm((fault){FAULT_MEMORY, nth, true});
        status = bh_mixer_draw(mixer, &(bh_draw)BH_DRAW_INIT);
        fault_disarm();
    }
    REQUIRE(status == BH_OK && nth > 20);
    require_same_end(mixer, alone);
}

static void the_shortest_loader_counts_and_steps_need_no_message(void) {
    const char *const names[] = {"a", "b", "a"};
    const int64_t lengths[] = {30 + rank, 50 - rank, 30 + rank};
    bh_mixer *mixer = open_together((bh_mixer_config){
        .size = sizeof(bh_mixer_config),
        .sources = 2,
        .names = names + rank % 2,
        .lengths = lengths + rank % 2,
        .on_end = (bh_on_end[]){BH_ON_END_DROP, BH_ON_END_DROP},
    });
    REQUIRE(warnings == 2);
    char drawn[100] = "";
    bh_draw draw = BH_DRAW_INIT;
    exchanges = 0;
    while (bh_mixer_draw(mixer, &draw) == BH_OK && bh_mixer_advance(mixer) == BH_OK)
        drawn[draw.step] = names[rank % 2 + draw.source][0];
    REQUIRE(exchanges == 1 && strlen(drawn) == 30 + 48);
    char leaders[sizeof drawn];
    MPI_Bcast(memcpy(leaders, drawn, sizeof drawn), sizeof drawn, MPI_CHAR, 0, MPI_COMM_WORLD);
    REQUIRE(strcmp(drawn, leaders) == 0);
    bh_mixer_close(mixer);
}

static void a_stream_ends_on_all_ranks_when_it_ends_on_one(void) {
    bh_mixer_config config = BH_MIXER_CONFIG_INIT;
    config.sources = 1;
    config.names = (const char *[]){"stream"};
    config.weights = (double[]){1};
    config.on_end = (bh_on_end[]){BH_ON_END_STOP};
    bh_mixer *mixer = open_together(config);
    bh_draw draw = BH_DRAW_INIT;
    while (bh_mixer_draw(mixer, &draw) == BH_OK)
        if (bh_mixer_confirm(mixer, draw.taken < (rank == 1 ? 4 : 6)) == BH_OK)
            REQUIRE(bh_mixer_advance(mixer) == BH_OK);
    REQUIRE(draw.taken == 4 && warnings == 1);
    bh_mixer_close(mixer);
}

static void what_is_wrong_on_one_rank_fails_on_all(void) {
    bh_mixer *mixer = NULL;
    bh_mixer_config config = mixing_config();
    config.weights = (double[]){3, rank == 2 ? 2 : 1, 1};
    REQUIRE_ERROR(try_open(config, &mixer), &error,
                  "0 and 2 differ in the weight of source 'books'");
    config = mixing_config();
    config.lengths = (int64_t[]){rank == 1 ? 0 : 5, 9, 9};
    REQUIRE_ERROR(try_open(config, &mixer), &error, "on rank 1: source 'web' is empty");
}

/* ---- Meters ---------------------------------------------------------------------------------- */

static bh_meter *meter_named(bh_meters *meters, const char *name) {
    bh_meter *meter = NULL;
    REQUIRE_OK(bh_meters_get(meters, name, &meter), bh_meters_error(meters));
    return meter;
}

static void require_sums(bh_meters *meters, const char *name, double count, double total) {
    bh_reading reading = BH_READING_INIT;
    REQUIRE(bh_meter_read(meter_named(meters, name), &reading) == BH_OK);
    REQUIRE(reading.count == count && reading.total == total);
}

static void meters_sync_by_name_in_one_exchange(void) {
    bh_meters *meters = NULL;
    exchanges = 0;
    REQUIRE_OK(bh_meters_open(&counted, 0, &meters, &error), &error);
    if (rank == 2)
        bh_meter_update(meter_named(meters, "rare"), 5, 2);
    bh_meter_update(meter_named(meters, "loss"), (rank + 1) / 10.0, 1);
    for (int round = 1; round <= 2; round++) {
        REQUIRE(bh_meters_sync(meters) == BH_OK && exchanges == round);
        require_sums(meters, "loss", 3, 0.1 + 0.2 + 0.3);
        require_sums(meters, "rare", 2, 10);
    }
    bh_meter_update(meter_named(meters, "rare"), 1, 1);
    require_sums(meters, "rare", 3, 11);

    char name[32];
    for (int i = 0; rank == 1 && i < 300; i++) {
        snprintf(name, sizeof name, "class %d", i);
        bh_meter_update(meter_named(meters, name), i, 1);
    }
    for (long nth = 1; nth <= 4; nth++) {
        if (rank == 2)
            fault_arm((fault){FAULT_MEMORY, nth, false});
        const bh_status status = bh_meters_sync(meters);
        fault_disarm();
        REQUIRE(status == (rank == 2 || nth == 1 ? BH_ERROR_MEMORY : BH_OK));
        REQUIRE(rank != 2 || !bh_meters_name(meters, 2));
    }
    REQUIRE(bh_meters_sync(meters) == BH_OK);
    require_sums(meters, "rare", 5, 13);
    require_sums(meters, "class 299", 1, 299);
    bh_meters_close(meters);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    REQUIRE_OK(bh_mpi_open(MPI_COMM_WORLD, PATIENCE, &mpi, &error), &error);
    REQUIRE(mpi->ranks == 3);
    rank = mpi->rank;
    counted = *mpi;
    counted.gather = count_gather;
    counted.reduce_max = count_reduction;
    counted.broadcast = count_broadcast;

    ranks_resume_from_rank_0_and_mix_as_one_process();
    rank_0s_change_counts_although_another_runs_out_of_memory();
    the_shortest_loader_counts_and_steps_need_no_message();
    a_stream_ends_on_all_ranks_when_it_ends_on_one();
    what_is_wrong_on_one_rank_fails_on_all();
    meters_sync_by_name_in_one_exchange();
    bh_mpi_close(mpi);
    MPI_Finalize();
    return puts("passed") == EOF;
}
