#!/usr/bin/env bash
# Usage: check_hosts.sh BUILD_FOLDER LIBDIR
#
# Installs outside the tree, then builds and runs a C host and a C++ host in every supported way.
set -euxo pipefail
build=$1 libdir=$2 cmake=${CMAKE:-cmake}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R "$(dirname "$0")/hosts" "$work/hosts"

# Moving the prefix shows that nothing in it remembers where it was installed.
prefix=$work/moved
DESTDIR='' "$cmake" --install "$build" --prefix "$work/installed"
mv "$work/installed" "$prefix"
cd "$work"

"$prefix/bin/billhook" policies >policies.txt
grep -q infobatch policies.txt

# Each header stands by itself, in C and in C++.
for header in billhook.h billhook/{meter,mix,pack,sparsity}.h; do
    echo "#include <$header>" >alone.c
    "${CC:-cc}" -std=c11 -pedantic-errors -fsyntax-only -I "$prefix/include" alone.c
    "${CXX:-c++}" -std=c++11 -pedantic-errors -fsyntax-only -I "$prefix/include" -x c++ alone.c
done

"$cmake" -S hosts -B with-cmake -DCMAKE_PREFIX_PATH="$prefix"
"$cmake" --build with-cmake
for host in with-cmake/{c,cpp}_{billhook,static}; do
    "$host"
done

# Usage: with_pkg_config [OPTION]
with_pkg_config() {
    local flags
    read -ra flags < <(PKG_CONFIG_PATH=$prefix/$libdir/pkgconfig \
        pkg-config "$@" --cflags --libs billhook)
    "${CC:-cc}" -std=c11 hosts/host.c "${flags[@]}" -o c_host
    "${CXX:-c++}" -std=c++11 hosts/host.cpp "${flags[@]}" -o cpp_host
    ./c_host
    ./cpp_host
}

LD_LIBRARY_PATH=$prefix/$libdir with_pkg_config
# Without the shared library, the linker has to take the archive.
rm "$prefix/$libdir"/libbillhook.so*
with_pkg_config --static
