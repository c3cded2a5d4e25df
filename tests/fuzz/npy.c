/* A .npy file is refused with a reason, or all of its values lie inside it. */
#include <string.h>

#include "fuzz/fuzz.h"
#include "io/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    npy_header header;
    npy_problem problem = {""};
    if (!npy_header_parse(bytes, size, NPY_NUMBERS, &header, &problem)) {
        REQUIRE(strlen(problem.text) > 0);
        return 0;
    }
    REQUIRE(header.rows > 0 && header.rows <= size && header.columns > 0 && header.columns <= size);
    REQUIRE(header.item_size >= 1 && header.item_size <= sizeof(long double));
    REQUIRE(header.data_start < header.data_end && header.data_end <= size);
    REQUIRE(header.data_end - header.data_start == header.rows * header.columns * header.item_size);
    return 0;
}
