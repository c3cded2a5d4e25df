#include <stdlib.h>

#include "column/formula.h"
#include "column/sequence.h"
#include "support/check.h"
#include "support/specimen.h"
#include "support/subset.h"

enum {
    KEY = 42
};

static uint32_t *read_all(const bh_sequence *sequence) {
    const size_t count = sequence->members->count;
    uint32_t *ids = zeroed(count + BH_BLOCK, sizeof *ids);
    for (size_t first = 0; first < count; first += BH_BLOCK)
        bh_sequence_read(sequence, first, 1, count - first < BH_BLOCK ? count - first : BH_BLOCK,
                         ids + first);
    return ids;
}

static bh_sequence *listed_backwards(bh_mask *members) {
    uint32_t *list = bh_alloc(members->domain->heap, members->count * sizeof *list);
    size_t place = members->count;
    for (uint32_t id = 0; id < members->domain->length; id++)
        if (bh_mask_has(members, id))
            list[--place] = id;
    return bh_sequence_listed(members, list);
}

/* Runs `check` on a shuffled and a listed sequence of every shape, with the ids as they read. */
static void for_each_sequence(void (*check)(bh_sequence *sequence, const uint32_t *ids)) {
    const size_t lengths[] = {1, 65, 1024, 9000, 140000};
    for (size_t i = 0; i < LENGTH(lengths); i++)
        for (subset_shape shape = 0; shape < SUBSET_COUNT; shape++) {
            bh_heap heap = {0};
            const bh_domain domain = bh_domain_make(&heap, lengths[i], 2, false);
            bh_mask *members = subset_new(&domain, shape, 1);
            for (int listed = 0; listed <= 1 && members->count > 0; listed++) {
                bh_sequence *sequence =
                    listed ? listed_backwards(members) : bh_sequence_shuffled(members, KEY);
                uint32_t *ids = read_all(sequence);
                check(sequence, ids);
                free(ids);
                bh_sequence_release(sequence);
            }
            bh_mask_release(members);
            assert_int_equal(heap.bytes, 0);
        }
}

/* This also shows that each member comes exactly once. */
static void check_positions(bh_sequence *sequence, const uint32_t *ids) {
    const bh_mask *members = sequence->members;
    bh_column *column = bh_sequence_positions(sequence);
    double *positions = specimen_read(column);
    for (size_t place = 0; place < members->count; place++)
        assert_same(positions[ids[place]], (double)place);
    for (size_t id = 0; id < members->domain->length; id++)
        assert_int_equal(!isnan(positions[id]), bh_mask_has(members, id));
    free(positions);
    bh_column_release(column);
}

TEST(positions_are_the_inverse_of_the_order) {
    for_each_sequence(check_positions);
}

static void check_strides(bh_sequence *sequence, const uint32_t *ids) {
    const size_t last = sequence->members->count - 1;
    for (size_t stride = 2; stride < 1000; stride = 3 * stride + 1) {
        const size_t count = 1 + last / stride % BH_BLOCK;
        const size_t first = last - (count - 1) * stride;
        uint32_t shard[BH_BLOCK];
        bh_sequence_read(sequence, first, stride, count, shard);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(shard[i], ids[first + i * stride]);
    }
}

TEST(a_shard_reads_its_own_positions) {
    for_each_sequence(check_strides);
}

static void check_heads(bh_sequence *sequence, const uint32_t *ids) {
    const size_t all = sequence->members->count;
    const size_t counts[] = {0, 1, all / 3, all - 1, all};
    for (size_t i = 0; i < LENGTH(counts); i++) {
        bh_mask *head = bh_sequence_head(sequence, counts[i]);
        assert_int_equal(head->count, counts[i]);
        for (size_t place = 0; place < counts[i]; place++)
            assert_true(bh_mask_has(head, ids[place]));
        bh_mask_release(head);
    }
}

TEST(the_head_holds_the_first_positions) {
    for_each_sequence(check_heads);
}

static bool try_heads(specimen *subject) {
    bh_mask *members = bh_column_present(subject->column);
    bh_sequence *sequence = members ? bh_sequence_shuffled(members, KEY) : NULL;
    bh_mask *head = sequence ? bh_sequence_head(sequence, 5) : NULL;
    const bool succeeded = head != NULL;
    bh_mask_release(head);
    bh_sequence_release(sequence);
    bh_mask_release(members);
    return succeeded;
}

TEST(running_out_of_memory_leaks_nothing) {
    specimen *subject = specimen_new(SHAPE_HOLES, 2000, 1);
    specimen_starve(subject, try_heads);
    specimen_free(subject);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(positions_are_the_inverse_of_the_order),
        cmocka_unit_test(a_shard_reads_its_own_positions),
        cmocka_unit_test(the_head_holds_the_first_positions),
        cmocka_unit_test(running_out_of_memory_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
