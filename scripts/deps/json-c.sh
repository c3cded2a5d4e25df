# shellcheck shell=bash disable=SC2034
package=libjson-c5
repository=https://github.com/json-c/json-c.git
commit=2f2ddc1f2dbca56c874e8f9c31b5b963202d80e7 # 0.16

build() {
    local out=$1
    local options=(
        -DCMAKE_BUILD_TYPE=Release
        -DCMAKE_POLICY_VERSION_MINIMUM=3.5 # or CMake 4 refuses the project
        -DBUILD_SHARED_LIBS=OFF
        -DBUILD_TESTING=OFF
        -DDISABLE_EXTRA_LIBS=ON # or it needs libbsd wherever it found that
        -DDISABLE_WERROR=ON
        # The command never sets a locale, so each parse need not switch to C's and back.
        -DHAVE_USELOCALE=0 -DHAVE_SETLOCALE=0
    )
    cmake -S . -B build -G "Unix Makefiles" "${options[@]}"
    make -C build json-c

    install -D -m 644 -t "$out/lib" build/libjson-c.a
    install -D -m 644 -t "$out/include/json-c" ./*.h build/{json,json_config}.h
}
