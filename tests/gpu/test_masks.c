/* Applying a sparsity mask, on every device. Each case is checked bit for bit against a model that
 * shares no code with any of them, and so are the bytes around the weights. */
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "billhook/cuda.h"
#include "billhook/sparsity.h"
#include "gpu/support/place.h"

#ifdef ON_EMULATED
#include "gpu/emulator/emulator.h"
#endif

static const bh_dtype dtypes[] = {BH_FLOAT32, BH_FLOAT16, BH_BFLOAT16};

typedef struct mask_case {
    bh_dtype dtype;
    size_t count;
    size_t shift; /* weights by which the array is off a vector's alignment */
    size_t first_bit;
    const uint8_t *every_byte; /* of the mask; NULL draws them */
} mask_case;

/* Any bits, so NaNs, infinities and subnormals are among the weights. */
static uint8_t *draw_bytes(size_t count, unsigned seed) {
    uint8_t *bytes = zeroed(count, 1);
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)(rand_r(&seed) >> 8);
    return bytes;
}

static bool is_set(const uint8_t *bits, size_t bit) {
    return bits[bit / 8] >> bit % 8 & 1;
}

#ifdef ON_CPU

/* The host's call takes a whole tensor's mask. */
static void apply(mask_case sketch, void *values, const uint8_t *bits, size_t bytes) {
    uint8_t *own = zeroed(bytes, 1);
    for (size_t i = 0; i < sketch.count; i++)
        own[i / 8] |= (uint8_t)(is_set(bits, sketch.first_bit + i) << i % 8);
    const bh_tensor tensor = {.size = sizeof tensor,
                              .name = "weights",
                              .shape = (int64_t[]){(int64_t)sketch.count},
                              .dimensions = 1,
                              .dtype = sketch.dtype,
                              .values = values};
    const bh_tensor scalar = {.size = sizeof scalar, .name = "so that no mask is empty"};
    bh_weight_mask *mask;
    assert_int_equal(bh_weight_mask_new((const bh_tensor *[]){&scalar, &tensor}, 2, &mask, NULL),
                     BH_OK);
    assert_int_equal(bh_weight_mask_write(mask, tensor.name, own, (sketch.count + 7) / 8, NULL),
                     BH_OK);
    assert_int_equal(bh_weight_mask_apply(mask, &tensor, NULL), BH_OK);
    bh_weight_mask_free(mask);
    free(own);
}

#else

static void apply(mask_case sketch, void *values, const uint8_t *bits, size_t bytes) {
    assert_int_equal(bh_cuda_apply_mask(0, values, sketch.dtype, (int64_t)sketch.count,
                                        place_array(bits, bytes, sketch.first_bit % 3),
                                        (int64_t)sketch.first_bit, place_stream(), NULL),
                     BH_OK);
}

#endif

#define CHECK(...) check((mask_case){__VA_ARGS__})
static void check(mask_case sketch) {
    const size_t size = bh_dtype_size(sketch.dtype);
    const size_t bytes = sketch.count * size;
    const size_t mask_bytes = (sketch.first_bit + sketch.count + 7) / 8;
    uint8_t *bits = draw_bytes(mask_bytes, (unsigned)(sketch.count + sketch.shift));
    if (sketch.every_byte)
        memset(bits, *sketch.every_byte, mask_bytes);
    uint8_t *expected = draw_bytes(bytes, 1);
    void *values = place_array(expected, bytes, sketch.shift * size);
    for (size_t i = 0; i < sketch.count; i++)
        if (!is_set(bits, sketch.first_bit + i))
            memset(expected + i * size, 0, size);

    apply(sketch, values, bits, mask_bytes);
    void *found = zeroed(bytes, 1);
    place_read(found, values, bytes);
    assert_memory_equal(found, expected, bytes);
    place_clear();
    free(found);
    free(expected);
    free(bits);
}

TEST(any_count_and_type) {
    static const size_t counts[] = {0, 1, 3, 4, 7, 8, 9, 63, 64, 65, 1023, 2049, 10007};
    for (size_t type = 0; type < LENGTH(dtypes); type++)
        for (size_t i = 0; i < LENGTH(counts); i++)
            CHECK(.dtype = dtypes[type], .count = counts[i]);
}

TEST(any_address_and_first_bit) {
    for (size_t type = 0; type < LENGTH(dtypes); type++)
        for (size_t shift = 0; shift < 8; shift++)
            for (size_t first_bit = 0; first_bit < 10; first_bit++) {
                CHECK(.dtype = dtypes[type], .count = 2, .shift = shift, .first_bit = first_bit);
                CHECK(.dtype = dtypes[type], .count = 77, .shift = shift, .first_bit = first_bit);
            }
}

TEST(a_full_mask_keeps_every_bit_and_an_empty_one_none) {
    for (size_t type = 0; type < LENGTH(dtypes); type++) {
        CHECK(.dtype = dtypes[type], .count = 5000, .shift = 1, .every_byte = &(uint8_t){0xff});
        CHECK(.dtype = dtypes[type], .count = 5000, .shift = 1, .every_byte = &(uint8_t){0});
    }
}

TEST(more_weights_than_a_grid_has_threads_for) {
    CHECK(.dtype = BH_FLOAT32, .count = (1 << 20) + 4099, .shift = 3, .first_bit = 5);
}

#ifndef ON_CPU

static void assert_refusal(bh_status status, const bh_error *error, const char *complaint) {
    assert_int_equal(status, BH_ERROR_ARGUMENT);
    assert_contains(error->message, complaint);
}

TEST(bad_arguments_are_named) {
    char *values = place_array(NULL, 64, 0);
    const uint8_t *bits = PLACE((uint8_t[2]){0});
    bh_error error;
#define REFUSED(complaint, ...) \
    assert_refusal(bh_cuda_apply_mask(__VA_ARGS__, NULL, &error), &error, complaint)
    REFUSED("no GPU 99", 99, values, BH_FLOAT32, 8, bits, 0);
    REFUSED("float32, float16 or bfloat16", 0, values, BH_INT32, 8, bits, 0);
    REFUSED("-1 bits", 0, values, BH_FLOAT32, -1, bits, 0);
    REFUSED("from bit -1", 0, values, BH_FLOAT32, 8, bits, -1);
    REFUSED("the values are NULL", 0, NULL, BH_FLOAT32, 8, bits, 0);
    REFUSED("the bits are NULL", 0, values, BH_FLOAT32, 8, NULL, 0);
    REFUSED("no multiple of 4", 0, values + 2, BH_FLOAT32, 8, bits, 0);
    place_clear();
}

/* The mask's first 2^33 bits are never read, so they need not exist. */
TEST(a_first_bit_past_32_bits) {
    const int64_t skipped = INT64_C(1) << 33;
    float weights[] = {1, 2, 3, 4, 5, 6};
    float *values = PLACE(weights);
    const uint8_t *bits = (const uint8_t *)PLACE((uint8_t[]){0x5a}) - skipped / 8;
    assert_int_equal(bh_cuda_apply_mask(0, values, BH_FLOAT32, 6, bits, skipped + 1, NULL, NULL),
                     BH_OK);
    place_read(weights, values, sizeof weights);
    assert_memory_equal(weights, ((float[]){1, 0, 3, 4, 0, 6}), sizeof weights);
    place_clear();
}

TEST(a_graph_applies_the_bits_that_it_finds) {
    float weights[] = {1, 2, 3, 4};
    float *values = PLACE(weights);
    uint8_t *bits = PLACE((uint8_t[]){0});
    cudaStream_t stream = place_stream();
    cudaGraph_t graph;
    cudaGraphExec_t step;
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_int_equal(bh_cuda_apply_mask(0, values, BH_FLOAT32, 4, bits, 0, stream, NULL), BH_OK);
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphInstantiate(&step, graph, 0));
    place_write(bits, &(uint8_t){0x6}, 1);
    assert_cuda(cudaGraphLaunch(step, stream));
    place_read(weights, values, sizeof weights);
    assert_memory_equal(weights, ((float[]){0, 2, 3, 0}), sizeof weights);
    assert_cuda(cudaGraphExecDestroy(step));
    assert_cuda(cudaGraphDestroy(graph));
    place_clear();
}

#endif
#ifdef ON_EMULATED

TEST(a_call_is_one_launch_and_leaves_the_current_device) {
    void *values = place_array(NULL, 64, 0);
    const uint8_t *bits = PLACE((uint8_t[2]){0});
    assert_cuda(cudaSetDevice(1));
    const emulator_counts before = emulator_count();
    assert_int_equal(bh_cuda_apply_mask(0, values, BH_FLOAT32, 16, bits, 0, NULL, NULL), BH_OK);
    const emulator_counts after = emulator_count();
    assert_int_equal(after.launches, before.launches + 1);
    assert_int_equal(after.waits + after.copies + after.allocations,
                     before.waits + before.copies + before.allocations);
    assert_int_equal(emulator_current_device(), 1);
    assert_cuda(cudaSetDevice(0));
    place_clear();
}

#endif
#ifdef ON_GPU

/* 9 GB, which only a real GPU gets through in good time. */
TEST(more_than_2_to_the_32_weights) {
    const size_t count = ((size_t)1 << 32) + 11;
    uint16_t *values;
    uint8_t *bits;
    if (cudaMalloc((void **)&values, count * sizeof *values + count / 8 + 1) != cudaSuccess)
        skip();
    bits = (uint8_t *)(values + count);
    assert_cuda(cudaMemset(values, 1, count * sizeof *values));
    assert_cuda(cudaMemset(bits, 0xff, count / 8 + 1));
    place_write(bits + count / 8 - 1, (uint8_t[]){0xfe, 0x05}, 2);
    assert_int_equal(bh_cuda_apply_mask(0, values, BH_FLOAT16, (int64_t)count, bits, 0, NULL, NULL),
                     BH_OK);
    uint16_t first;
    uint16_t last[11];
    place_read(&first, values, sizeof first);
    place_read(last, values + count - LENGTH(last), sizeof last);
    assert_int_equal(first, 0x0101);
    for (size_t i = 0; i < LENGTH(last); i++)
        assert_int_equal(last[i], i == 0 || i == 9 ? 0 : 0x0101);
    assert_cuda(cudaFree(values));
}

#endif

int main(void) {
    place_announce();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_count_and_type),
        cmocka_unit_test(any_address_and_first_bit),
        cmocka_unit_test(a_full_mask_keeps_every_bit_and_an_empty_one_none),
        cmocka_unit_test(more_weights_than_a_grid_has_threads_for),
#ifndef ON_CPU
        cmocka_unit_test(bad_arguments_are_named),
        cmocka_unit_test(a_first_bit_past_32_bits),
        cmocka_unit_test(a_graph_applies_the_bits_that_it_finds),
#endif
#ifdef ON_EMULATED
        cmocka_unit_test(a_call_is_one_launch_and_leaves_the_current_device),
#endif
#ifdef ON_GPU
        cmocka_unit_test(more_than_2_to_the_32_weights),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
