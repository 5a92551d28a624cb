if not cpp.has_header('doctest/doctest.h', required: get_option('tests'))
  subdir_done()
endif

unit_sources = files(
  'main.cpp',
  'support.cpp',
  'base/base_test.cpp',
  'wheel/wheel_test.cpp',
  'task/cancel_test.cpp',
  'task/misuse_test.cpp',
  'task/task_test.cpp',
  'loop/loop_test.cpp',
  'time/sleep_test.cpp',
  'time/timer_test.cpp',
  'sync/cancel_storm_test.cpp',
  'sync/sync_test.cpp',
  'cores/cores_test.cpp',
  'net/close_test.cpp',
  'net/connection_test.cpp',
  'net/read_test.cpp',
  'net/serve_test.cpp',
  'net/udp_test.cpp',
  'net/write_test.cpp',
  'sim/simulation_test.cpp',
)

# Unoptimised, the tests compile three times as fast, and show that coroutines need no optimiser to be safe.
unit_tests = executable('unit_tests', unit_sources,
  dependencies: cotick_dep,
  cpp_args: ['-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS', '-DPROJECT_VERSION="@0@"'.format(meson.project_version())],
  override_options: ['optimization=0'],
)
test('unit', unit_tests, timeout: 600)
