#include <stdlib.h>

#include "column/permutation.h"
#include "support/check.h"
#include "support/subset.h"

static const size_t LENGTHS[] = {1, 63, 64, 65, 1023, 1024, 1025, 9000, 140000};

/* Runs `check` on every shape and length. Nothing may be left on the heap. */
static void for_each_mask(void (*check)(bh_mask *mask)) {
    for (size_t i = 0; i < LENGTH(LENGTHS); i++)
        for (subset_shape shape = 0; shape < SUBSET_COUNT; shape++) {
            bh_heap heap = {0};
            const bh_domain domain = bh_domain_make(&heap, LENGTHS[i], 2, false);
            bh_mask *mask = subset_new(&domain, shape, 1);
            check(mask);
            bh_mask_release(mask);
            assert_int_equal(heap.bytes, 0);
        }
}

static void check_counts(bh_mask *mask) {
    size_t count = 0;
    for (size_t block = 0; block < mask->domain->blocks; block++) {
        assert_int_equal(mask->before[block], count);
        uint16_t offsets[BH_BLOCK];
        const size_t listed = bh_mask_offsets(mask, block, offsets);
        size_t found = 0;
        for (size_t offset = 0; offset < BH_BLOCK; offset++)
            if (bh_mask_has(mask, block * BH_BLOCK + offset))
                assert_true(offset < bh_block_length(mask->domain, block) && found < listed &&
                            offsets[found++] == offset);
        assert_int_equal(found, listed);
        count += found;
    }
    assert_int_equal(mask->before[mask->domain->blocks], count);
    assert_int_equal(mask->count, count);
}

TEST(counts_and_offsets_follow_the_bits) {
    for_each_mask(check_counts);
}

static void check_algebra(bh_mask *left) {
    bh_mask *right = subset_new(left->domain, SUBSET_HALF, 2);
    enum {
        OPERATIONS = 5
    };
    bh_mask *results[OPERATIONS] = {bh_mask_both(left, right), bh_mask_either(left, right),
                                    bh_mask_without(left, right), bh_mask_invert(left),
                                    bh_mask_all(left->domain)};
    size_t wrong = 0;
    for (size_t id = 0; id < left->domain->length; id++) {
        const bool a = bh_mask_has(left, id);
        const bool b = bh_mask_has(right, id);
        const bool expected[] = {a && b, a || b, a && !b, !a, true};
        for (size_t i = 0; i < OPERATIONS; i++)
            wrong += bh_mask_has(results[i], id) != expected[i];
    }
    assert_int_equal(wrong, 0);
    for (size_t i = 0; i < OPERATIONS; i++) {
        check_counts(results[i]);
        bh_mask_release(results[i]);
    }
    bh_mask_release(right);
}

TEST(set_algebra_stays_within_the_domain) {
    for_each_mask(check_algebra);
}

static bool contains(const bh_mask *whole, const bh_mask *part) {
    bh_mask *outside = bh_mask_without(part, whole);
    const bool inside = outside->count == 0;
    bh_mask_release(outside);
    return inside;
}

static void check_samples(bh_mask *mask) {
    const size_t all = mask->count;
    const size_t falling[] = {SIZE_MAX, all, all - (all > 0), all / 2, all > 2, 0};
    bh_mask *larger = bh_mask_retain(mask);
    for (size_t i = 0; i < LENGTH(falling); i++) {
        bh_mask *sample = bh_mask_sample(mask, falling[i], 42);
        assert_int_equal(sample->count, falling[i] < all ? falling[i] : all);
        assert_true(contains(larger, sample));
        bh_mask_release(larger);
        larger = sample;
    }
    bh_mask_release(larger);
}

TEST(a_sample_has_its_exact_count_and_lies_within_a_larger_one) {
    for_each_mask(check_samples);
}

TEST(every_subset_is_equally_likely) {
    bh_heap heap = {0};
    const bh_domain domain = bh_domain_make(&heap, 6, 1, false);
    bh_mask *all = bh_mask_all(&domain);
    size_t by_bits[64] = {0};
    for (uint64_t draw = 0; draw < 10000; draw++) {
        bh_mask *sample = bh_mask_sample(all, 3, bh_key_branch(1, draw));
        by_bits[sample->words[0]]++;
        bh_mask_release(sample);
    }
    size_t subsets[20];
    for (unsigned bits = 0, count = 0; bits < 64; bits++)
        if (__builtin_popcount(bits) == 3)
            subsets[count++] = by_bits[bits];
    assert_true(unevenness(subsets, LENGTH(subsets)) < 4);
    bh_mask_release(all);
}

TEST(every_member_of_a_large_mask_is_equally_likely) {
    const size_t lengths[] = {BH_SHUFFLE_LIMIT + 1, 70000};
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        bh_heap heap = {0};
        const bh_domain domain = bh_domain_make(&heap, lengths[i], 1, false);
        bh_mask *all = bh_mask_all(&domain);
        size_t *drawn = zeroed(domain.length, sizeof *drawn);
        const size_t draws = 200;
        for (uint64_t draw = 0; draw < draws; draw++) {
            bh_mask *sample = bh_mask_sample(all, domain.length / 2, bh_key_branch(1, draw));
            for (size_t id = 0; id < domain.length; id++)
                drawn[id] += bh_mask_has(sample, id);
            bh_mask_release(sample);
        }
        double variance = 0; /* as a share of that of fair coins */
        for (size_t id = 0; id < domain.length; id++)
            variance += pow(2 * (double)drawn[id] - (double)draws, 2) / (double)draws;
        assert_near(variance / (double)domain.length, 1, 4 * sqrt(2 / (double)domain.length));
        free(drawn);
        bh_mask_release(all);
    }
}

static void check_hash(bh_mask *mask) {
    bh_mask *last = subset_new(mask->domain, SUBSET_ONLY_LAST, 0);
    bh_mask *with = bh_mask_either(mask, last);
    bh_mask *without = bh_mask_without(mask, last);
    const uint64_t hash = bh_mask_hash(0, mask);
    assert_int_equal(bh_mask_hash(0, with) == hash, with->count == mask->count);
    assert_int_equal(bh_mask_hash(0, without) == hash, without->count == mask->count);
    bh_mask_release(without);
    bh_mask_release(with);
    bh_mask_release(last);
}

TEST(the_hash_covers_the_last_bit) {
    for_each_mask(check_hash);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_and_offsets_follow_the_bits),
        cmocka_unit_test(set_algebra_stays_within_the_domain),
        cmocka_unit_test(a_sample_has_its_exact_count_and_lies_within_a_larger_one),
        cmocka_unit_test(every_subset_is_equally_likely),
        cmocka_unit_test(every_member_of_a_large_mask_is_equally_likely),
        cmocka_unit_test(the_hash_covers_the_last_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
