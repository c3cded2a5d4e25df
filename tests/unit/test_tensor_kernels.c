/* Both tables of tensor kernels, against the definitions, on arbitrary bit patterns. */
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/random.h"
#include "sparsity/kernels.h"
#include "support/check.h"

typedef struct trial {
    const bh_tensor_kernels *kernels;
    bh_dtype dtype;
    size_t width;
    bh_bits bits;
    char *values; /* exactly as long as the bits, so that a sanitizer sees an overrun */
    char *other;
} trial;

static char *noise(size_t size, bh_key key) {
    char *bytes = zeroed(size, 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)bh_random_bits(key, i);
    return bytes;
}

static uint64_t encoding(const trial *self, const char *values, size_t index) {
    uint64_t value = 0;
    memcpy(&value, values + index * self->width, self->width);
    return value;
}

static void check_keep(const trial *self, const char *outside) {
    const size_t size = self->bits.count * self->width;
    char *kept = memcpy(zeroed(size, 1), self->values, size);
    self->kernels->keep(kept, self->dtype, self->bits, outside);
    for (size_t i = 0; i < self->bits.count; i++) {
        const char *source = bh_bits_has(self->bits, i) ? self->values : outside;
        assert_int_equal(encoding(self, kept, i), source ? encoding(self, source, i) : 0);
    }
    free(kept);
}

static void check_peak(const trial *self) {
    uint64_t most = 0;
    for (size_t i = 0; i < self->bits.count; i++) {
        const uint64_t value = encoding(self, self->values, i) & ~(1ULL << (8 * self->width - 1));
        if (bh_bits_has(self->bits, i) && value > most)
            most = value;
    }
    assert_int_equal(self->kernels->peak(self->values, self->dtype, self->bits), most);
}

static void check_cut(const trial *self, bh_bits going) {
    const size_t size = self->bits.count * self->width;
    char *cut = memcpy(zeroed(size, 1), self->values, size);
    char *kept = memcpy(zeroed(size, 1), self->values, size);
    assert_int_equal(self->kernels->cut(cut, self->dtype, going, self->bits),
                     self->kernels->peak(self->values, self->dtype, going));
    self->kernels->keep(kept, self->dtype, self->bits, NULL);
    assert_memory_equal(cut, kept, size);
    free(cut);
    free(kept);
}

static void check_widen(const trial *self) {
    double *wide = zeroed(self->bits.count, sizeof *wide);
    self->kernels->widen(self->values, self->dtype, self->bits, wide);
    for (size_t i = 0; i < self->bits.count; i++) {
        double expected = NAN;
        if (bh_bits_has(self->bits, i))
            bh_dtype_widen(self->dtype, self->values, i, 1, &expected);
        assert_same(wide[i], expected);
        assert_true(isnan(expected) || !signbit(wide[i]) == !signbit(expected));
    }
    free(wide);
}

static const bh_tensor_kernels *table(bool scalar_only) {
    const bh_domain domain = bh_domain_make(NULL, 1, 1, scalar_only);
    return bh_tensor_kernels_of(&domain);
}

TEST(any_length_at_any_bit) {
    uint64_t words[12];
    for (uint64_t seed = 0; seed < 4000; seed++) {
        for (size_t i = 0; i < LENGTH(words); i++) {
            const uint64_t draw = bh_random_bits(seed, i);
            words[i] = seed % 5 == 0 ? -(uint64_t)(draw % 4 > 0) : draw;
        }
        trial self = {.kernels = table(seed % 2), .dtype = (bh_dtype)(seed / 2 % 4)};
        self.width = bh_dtype_size(self.dtype);
        self.bits =
            (bh_bits){words, bh_random_below(1, seed, 130), 1 + bh_random_below(2, seed, 500)};
        self.values = noise(self.bits.count * self.width, seed);
        self.other = noise(self.bits.count * self.width, ~seed);
        check_keep(&self, NULL);
        check_keep(&self, self.other);
        check_peak(&self);
        check_cut(&self, (bh_bits){words, bh_random_below(3, seed, 130), self.bits.count});
        check_widen(&self);
        free(self.values);
        free(self.other);
    }
}

TEST(every_half_widens_exactly) {
    static uint16_t halves[1 << 16];
    static uint64_t ones[(1 << 10) + 1];
    memset(ones, 0xff, sizeof ones);
    for (size_t i = 0; i < LENGTH(halves); i++)
        halves[i] = (uint16_t)i;
    for (bh_dtype dtype = BH_FLOAT16; dtype <= BH_BFLOAT16; dtype++)
        check_widen(
            &(trial){table(false), dtype, 2, {ones, 0, LENGTH(halves)}, (char *)halves, NULL});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_length_at_any_bit),
        cmocka_unit_test(every_half_widens_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
