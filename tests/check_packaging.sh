#!/usr/bin/env bash
# Builds the README's first program outside the checkout, in each way that a user can. It works on the last commit.
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
warnings=(-Wall -Wextra -Wpedantic -Werror)

check() {
  "$2" | grep -q 'health 91'
  echo "ok: $1"
}

with_pkg_config_and_cmake() {
  local name=$1 prefix=$work/$1
  meson setup "$name-build" "${@:2}" --prefix "$prefix" --libdir lib -Dexamples=disabled -Dtests=disabled -Doptimization=0 >/dev/null
  meson install -C "$name-build" >/dev/null
  export LD_LIBRARY_PATH=$prefix/lib
  read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs cotick)
  c++ -std=c++20 "${warnings[@]}" first.cpp "${flags[@]}" -o "$name-first"
  check "pkg-config, $name" "./$name-first"

  cmake -S . -B "$name-cmake" -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
  cmake --build "$name-cmake" >/dev/null
  check "CMake, $name" "$name-cmake/first"
}

cp "$source/examples/first.cpp" .
cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.20)
project(first CXX)
find_package(cotick 0.1 REQUIRED)
add_executable(first first.cpp)
target_link_libraries(first cotick::cotick)
END

git init -q clone
git -C clone fetch -q --update-shallow "$source" HEAD
git -C clone checkout -q -B main FETCH_HEAD
with_pkg_config_and_cmake shared clone -Ddefault_library=shared
meson dist -C shared-build --no-tests >/dev/null
tar -xf shared-build/meson-dist/cotick-*.tar.xz
with_pkg_config_and_cmake static-from-archive cotick-*/

for standard in c++20 c++2b; do
  find shared/include -name '*.hpp' -printf '-include\n%p\n' |
    xargs -n 2 -P "$(nproc)" c++ -std=$standard "${warnings[@]}" -fsyntax-only -Ishared/include -xc++ /dev/null
  echo "ok: each header alone as $standard"
done

meson setup benchmarks-alone clone -Dbenchmarks=enabled -Dexamples=disabled -Dtests=disabled >/dev/null
ninja -C benchmarks-alone -n bench/bench_cotick >/dev/null
echo "ok: the benchmarks without the examples"

mkdir subprojects
printf '[wrap-git]\nurl = file://%s/clone\nrevision = main\n[provide]\ndependency_names = cotick\n' "$work" >subprojects/cotick.wrap
cat >meson.build <<'END'
project('first', 'cpp', default_options: ['cpp_std=c++20', 'warning_level=3', 'werror=true'])
executable('first', 'first.cpp', dependencies: dependency('cotick'))
END
meson setup parent -Dauto_features=disabled >parent.log
ninja -C parent >/dev/null
if grep -E 'doctest|CLI' parent.log; then exit 1; fi
check "Meson subproject, core only" parent/first
