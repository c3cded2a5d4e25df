#!/bin/sh
# Open MPI's mpirun for tests: any number of ranks on any number of cores, in any container, and all
# messages in shared memory. A job that hangs is ended.
exec mpirun --allow-run-as-root --oversubscribe --bind-to none --timeout 150 \
    --mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism none \
    --mca plm isolated --mca oob_tcp_if_include lo --mca odls_base_sigkill_timeout 0 "$@"
