#!/usr/bin/env bash
# Usage: check_installed.sh BUILD_FOLDER LIBDIR
#
# Installs outside the tree, then builds and runs an MPI host with CMake and with pkg-config.
set -euxo pipefail
build=$1 libdir=$2 cmake=${CMAKE:-cmake}
here=$(realpath "$(dirname "$0")")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
DESTDIR='' "$cmake" --install "$build" --prefix installed
mv installed moved
lib=$work/moved/$libdir

needed=$(ldd "$lib/libbillhook.so" moved/bin/billhook)
[[ $needed != *libmpi* ]]
exported=$(nm --dynamic --defined-only "$lib/libbillhook_mpi.so" | awk '{ print $3 }' | xargs)
[[ $exported == "bh_mpi_close bh_mpi_open bh_mpi_open_world" ]]

"$cmake" -S "$here/installed" -B with-cmake -DCMAKE_PREFIX_PATH="$work/moved"
"$cmake" --build with-cmake
read -ra flags < <(PKG_CONFIG_PATH=$lib/pkgconfig pkg-config --cflags --libs billhook-mpi)
"${CXX:-c++}" -x c++ "$here/installed/host.c" -x none "${flags[@]}" -Wl,-rpath,"$lib" -o cpp_host
"$here/mpirun.sh" -n 1 with-cmake/host : -n 1 ./cpp_host

# The installed command finds the installed library.
printf '\x93NUMPY\1\0\x36\0%s\n\0\0\0\0' "{'descr':'<f4','fortran_order':False,'shape':(1,),  }" \
    >losses.npy
"$here/mpirun.sh" -n 2 moved/bin/billhook replay full --losses losses.npy --epochs 1 >lines
(($(wc -l <lines) == 1))
