if not has_benchmarks
  subdir_done()
endif

measure_dep = declare_dependency(
  link_whole: static_library('measure', 'common/measure.cpp', include_directories: '../examples', dependencies: fmt_dep),
  link_with: flags_lib,
  include_directories: '.',
  dependencies: [fmt_dep, threads_dep],
)

executable('bench_cotick', 'library/servers.cpp', 'library/tasks.cpp', 'library/time.cpp', 'library/waits.cpp',
  dependencies: [measure_dep, cotick_dep])
executable('bench_load', 'load/load.cpp', dependencies: [measure_dep, cotick_dep])
executable('bench_baseline', 'baseline/servers.cpp', 'baseline/time.cpp', dependencies: measure_dep)

# The harness names and skips a peer that is missing.
if cpp.has_header('asio.hpp') and openssl_dep.found()
  executable('bench_asio', 'peers/asio_servers.cpp', 'peers/asio_tasks.cpp',
    cpp_args: ['-DASIO_HAS_CO_AWAIT', '-DASIO_HAS_STD_COROUTINE'],  # Asio 1.22 does not detect them under clang.
    dependencies: [measure_dep, openssl_dep])
endif
if has_beast
  executable('bench_beast', 'peers/beast.cpp', dependencies: measure_dep)
endif
libuv_dep = dependency('libuv', required: false, include_type: 'system')
if libuv_dep.found()
  executable('bench_libuv', 'peers/libuv.cpp', dependencies: [measure_dep, libuv_dep])
endif
libev_dep = cpp.find_library('ev', has_headers: 'ev.h', required: false)
if libev_dep.found() and hiredis_dep.found()
  executable('bench_libev', 'peers/libev.cpp', dependencies: [measure_dep, libev_dep, hiredis_dep])
endif
