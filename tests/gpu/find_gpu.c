/* Counts the GPUs for scripts/gpu-check.sh, or says why there is none and fails. */
#include <stdio.h>

#include "billhook/cuda.h"

int main(void) {
    int32_t count;
    bh_error error;
    if (bh_cuda_devices(&count, &error) != BH_OK) {
        puts(error.message);
        return 1;
    }
    printf("%d\n", count);
    return 0;
}
