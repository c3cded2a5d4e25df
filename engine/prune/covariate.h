/* Taking a covariate, such as a diffusion model's timestep, out of an epoch's losses.
 *
 * This is quantile normalisation. The n samples are cut into bins of about sqrt(n) by their
 * covariate, and each loss becomes what its rank in its bin has on average over the bins. So losses
 * keep their unit and range, and nothing is assumed about how they depend on the covariate. */
#ifndef BH_PRUNE_COVARIATE_H
#define BH_PRUNE_COVARIATE_H

#include "prune/reports.h"

/* Sets reports->adjusted, unless `channel` is 0 for no covariate. A loss stays as it is unless both
 * it and its covariate are finite. */
bh_status bh_covariate_take_out(bh_reports *reports, size_t channel, bh_error *error);

#endif
