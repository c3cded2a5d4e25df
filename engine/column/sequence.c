#include "column/sequence.h"

#include "base/hash.h"
#include "column/formula.h"
#include "column/stored.h"

static bh_sequence *allocate(bh_mask *members) {
    bh_sequence *sequence = bh_alloc_zeroed(members->domain->heap, sizeof *sequence);
    if (!sequence)
        return NULL;
    sequence->references = 1;
    sequence->members = bh_mask_retain(members);
    return sequence;
}

void bh_sequence_release(bh_sequence *sequence) {
    if (!sequence || --sequence->references > 0)
        return;
    bh_mask_release(sequence->members);
    bh_free(sequence->list);
    bh_lanes_free(sequence->lanes);
    bh_free(sequence->locator.landmarks);
    bh_free(sequence);
}

static bool is_complete(const bh_mask *members) {
    return members->count == members->domain->length;
}

static void survey_slice(void *job, bh_slice slice) {
    const bh_sequence *sequence = job;
    const bh_mask *members = sequence->members;
    for (size_t block = slice.first_block; block < slice.end_block; block++)
        members->domain->kernels->survey(&sequence->locator, block, members->before[block]);
}

/* Landmarks lie at most 40 ids apart on average, so the member that is sought is nearly always in
 * the first 57 bits that the kernel loads. */
static bool place_landmarks(bh_sequence *sequence) {
    const bh_mask *members = sequence->members;
    const bh_domain *domain = members->domain;
    unsigned shift = 0;
    while (domain->length << (shift + 1) <= 40 * members->count)
        shift++;
    uint32_t *landmarks =
        bh_alloc(domain->heap, ((members->count >> shift) + 1) * sizeof(uint32_t));
    if (!landmarks)
        return false;
    sequence->locator = (bh_locator){members->words, landmarks, shift};
    bh_for_slices(domain, survey_slice, sequence);
    return true;
}

bh_sequence *bh_sequence_shuffled(bh_mask *members, bh_key key) {
    bh_sequence *sequence = allocate(members);
    if (!sequence)
        return NULL;
    sequence->key = key;
    bh_permutation_init(&sequence->shuffle, members->domain->kernels, members->count, key);
    if (is_complete(members) || place_landmarks(sequence))
        return sequence;
    bh_sequence_release(sequence);
    return NULL;
}

bh_sequence *bh_sequence_in_lanes(bh_mask *members, const bh_lane_layout *layout, bh_key key) {
    bh_sequence *sequence = bh_sequence_shuffled(members, key);
    if (!sequence)
        return NULL;
    sequence->lanes = bh_lanes_new(members, layout, key);
    if (sequence->lanes)
        return sequence;
    bh_sequence_release(sequence);
    return NULL;
}

bh_sequence *bh_sequence_listed(bh_mask *members, uint32_t *list) {
    bh_sequence *sequence = allocate(members);
    if (sequence)
        sequence->list = list;
    else
        bh_free(list);
    return sequence;
}

void bh_sequence_ranks(const bh_sequence *sequence, size_t first, size_t stride, size_t count,
                       uint32_t *ranks) {
    if (sequence->lanes)
        bh_lanes_ranks(sequence->lanes, first, stride, count, ranks);
    else if (!sequence->list)
        bh_permute(&sequence->shuffle, first, stride, count, ranks);
    for (size_t i = 0; sequence->list && i < count; i++)
        ranks[i] = sequence->list[first + i * stride];
}

void bh_sequence_locate(const bh_sequence *sequence, size_t count, uint32_t *ranks) {
    if (sequence->locator.landmarks)
        sequence->members->domain->kernels->locate(&sequence->locator, ranks, count);
}

void bh_sequence_read(const bh_sequence *sequence, size_t first, size_t stride, size_t count,
                      uint32_t ids[BH_BLOCK]) {
    bh_sequence_ranks(sequence, first, stride, count, ids);
    bh_sequence_locate(sequence, count, ids);
}

typedef struct positions {
    bh_column column;
    bh_sequence *sequence;
} positions;

static void read_positions(const bh_column *column, size_t block, double *values) {
    const bh_sequence *sequence = ((const positions *)column)->sequence;
    uint16_t offsets[BH_BLOCK];
    uint32_t places[BH_BLOCK];
    const size_t count = bh_mask_offsets(sequence->members, block, offsets);
    if (sequence->lanes)
        bh_lanes_positions(sequence->lanes, sequence->members->before[block], count, places);
    else
        bh_unpermute(&sequence->shuffle, sequence->members->before[block], count, places);
    column->domain->kernels->broadcast(NAN, values);
    for (size_t i = 0; i < count; i++)
        values[offsets[i]] = places[i];
}

static void drop_positions(bh_column *column) {
    bh_sequence_release(((positions *)column)->sequence);
}

static bh_column *listed_positions(const bh_sequence *sequence) {
    const bh_domain *domain = sequence->members->domain;
    bh_stored *stored = bh_stored_new(domain, BH_STORAGE_U32);
    if (!stored)
        return NULL;
    uint32_t *places = stored->values;
    for (size_t id = 0; id < domain->length; id++)
        places[id] = UINT32_MAX;
    for (uint32_t place = 0; place < sequence->members->count; place++)
        places[sequence->list[place]] = place;
    return &stored->column;
}

bh_column *bh_sequence_positions(bh_sequence *sequence) {
    static const bh_column_kind kind = {.read = read_positions, .drop = drop_positions};
    if (sequence->list)
        return listed_positions(sequence);
    positions *self = bh_column_new(sequence->members->domain, &kind, sizeof *self);
    if (!self)
        return NULL;
    sequence->references++;
    self->sequence = sequence;
    return &self->column;
}

bh_mask *bh_sequence_head(bh_sequence *sequence, size_t count) {
    if (count >= sequence->members->count)
        return bh_mask_retain(sequence->members);
    bh_column *places = bh_sequence_positions(sequence);
    bh_mask *head = places ? bh_column_compare_to(BH_LT, places, (double)count) : NULL;
    bh_column_release(places);
    return head;
}

uint64_t bh_sequence_hash(uint64_t seed, const bh_sequence *sequence) {
    const bh_mask *members = sequence->members;
    if (sequence->list)
        return bh_hash(seed, sequence->list, members->count * sizeof(uint32_t));
    const uint64_t hash = bh_hash_word(bh_mask_hash(seed, members), sequence->key);
    return sequence->lanes ? bh_hash_word(hash, bh_lanes_hash(sequence->lanes)) : hash;
}
