#!/usr/bin/env bash
# Usage: check_host.sh SURVIVORS MPIRUN_ARGUMENTS...
#
# Counts the ranks that passed. mpirun's own status says little once a rank is lost on purpose.
set -uo pipefail

output=$("$(dirname "$0")/mpirun.sh" "${@:2}" 2>&1)
echo "$output"
(($(grep -cx passed <<<"$output") == $1))
