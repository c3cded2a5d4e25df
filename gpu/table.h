#ifndef BH_GPU_TABLE_H
#define BH_GPU_TABLE_H

#include "prune/devices.h"

extern const bh_device_table bh_cuda_table;

#endif
