/* Prunes a model of more than 2^32 weights, and checks the mask. It needs 2 GB.
 *
 *     bench_vast [POLICY]
 *
 * The model is one bfloat16 tensor of 2^32 + 2^28 weights and a small one after it. The large one
 * maps the same 2 MiB again and again, so what a round should leave follows from a count of those.
 * Its zeros land in all the copies, which is why there is only one round. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "billhook/sparsity.h"

enum {
    PERIOD = 1 << 20,
    COPIES = 4096 + 256,
    TAIL = 1000,
    LEVELS = 128,
    ONE = 0x3f80 /* as a bfloat16; the magnitudes are the LEVELS from there */
};

static const int64_t large = (int64_t)PERIOD * COPIES;

static void require(bool condition, const char *reason) {
    if (condition)
        return;
    fprintf(stderr, "bench_vast: %s\n", reason);
    exit(EXIT_FAILURE);
}

static uint16_t *map_copies(const uint16_t *period) {
    const size_t size = PERIOD * sizeof *period;
    const int file = memfd_create("weights", 0);
    char *start = mmap(NULL, size * COPIES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(start != MAP_FAILED && write(file, period, size) == (ssize_t)size, "no room to map");
    for (size_t copy = 0; copy < COPIES; copy++)
        require(mmap(start + copy * size, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                     file, 0) != MAP_FAILED,
                "no room to map");
    return (uint16_t *)start;
}

/* The weights above `level` remain, and the first `ties` of those at it. */
typedef struct rule {
    int level;
    int64_t ties;
} rule;

static rule rule_for(const uint16_t *period, int64_t remaining) {
    int64_t counts[LEVELS] = {0};
    for (size_t i = 0; i < PERIOD; i++)
        counts[period[i] % LEVELS] += COPIES;
    rule found = {LEVELS - 1, remaining};
    while (found.ties > counts[found.level])
        found.ties -= counts[found.level--];
    return found;
}

static void check_large(const bh_weight_mask *mask, const uint16_t *period, int64_t remaining) {
    uint8_t *bits = malloc((size_t)large / 8);
    require(bits && bh_weight_mask_read(mask, "large", bits, (size_t)large / 8, NULL) == BH_OK,
            "cannot read the mask");
    rule expected = rule_for(period, remaining);
    for (int64_t id = 0; id < large; id++) {
        const int level = period[id % PERIOD] % LEVELS;
        const bool tied = (level == expected.level) & (expected.ties > 0);
        expected.ties -= tied;
        require((bits[id / 8] >> id % 8 & 1) == (tied | (level > expected.level)), "a wrong bit");
    }
    free(bits);
}

int main(int argc, char **argv) {
    static uint16_t period[PERIOD];
    static uint16_t tail[TAIL];
    for (size_t i = 0; i < PERIOD; i++)
        period[i] = (uint16_t)(ONE | i * 37 % LEVELS | (bh_random_bits(0, i) & 0x8000));
    for (size_t i = 0; i < TAIL; i++)
        tail[i] = (uint16_t)(ONE + LEVELS + i); /* larger than all the others */
    const bh_tensor tensors[] = {
        {sizeof(bh_tensor), "large", &large, 1, BH_BFLOAT16, map_copies(period), false},
        {sizeof(bh_tensor), "tail", &(int64_t){TAIL}, 1, BH_BFLOAT16, tail, false},
    };

    bh_sparsity_config config = BH_SPARSITY_CONFIG_INIT;
    config.tensors = (const bh_tensor *[]){&tensors[0], &tensors[1]};
    config.tensor_count = 2;
    /* More than 2^32 remain, and the ties run out at an id beyond that. */
    config.final_share = 123.97 / LEVELS;
    config.rounds = 1;
    config.policy = argc > 1 ? argv[1] : NULL;
    bh_sparsity *sparsity = NULL;
    bh_error error;
    require(bh_sparsity_open(&config, &sparsity, &error) == BH_OK, error.message);
    const double start = bh_clock();
    require(bh_sparsity_prune(sparsity) == BH_OK, bh_sparsity_error(sparsity)->message);
    const double seconds = bh_clock() - start;

    const bh_weight_mask *mask = bh_sparsity_mask(sparsity);
    bh_mask_info all = BH_MASK_INFO_INIT;
    bh_mask_info last = BH_MASK_INFO_INIT;
    bh_sparsity_stats stats = BH_SPARSITY_STATS_INIT;
    require(bh_weight_mask_info(mask, BH_ALL_TENSORS, &all, NULL) == BH_OK &&
                bh_weight_mask_info(mask, 1, &last, NULL) == BH_OK &&
                bh_sparsity_measure(sparsity, &stats) == BH_OK,
            "cannot describe the mask");
    require(all.remaining == (int64_t)((double)(large + TAIL) * config.final_share + 0.5),
            "a wrong count");
    check_large(mask, period, all.remaining - last.remaining);
    for (int64_t i = 0; i < TAIL; i++)
        require((tail[i] != 0) == (i >= TAIL - last.remaining), "a wrong weight in the tail");
    printf("%" PRId64 " of %" PRId64 " weights remain, %" PRId64 " in the tail, all as expected: "
           "%.1f s, %.2f bytes a weight\n",
           all.remaining, all.weights, last.remaining, seconds,
           (double)stats.peak_memory_bytes / (double)all.weights);
    bh_sparsity_close(sparsity);
    return 0;
}
