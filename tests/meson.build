if not cpp.has_header('doctest/doctest.h', required: get_option('tests'))
  subdir_done()
endif

unit_sources = files(
  'main.cpp',
  'support.cpp',
  'base/base_test.cpp',
  'base/log_test.cpp',
  'base/pool_test.cpp',
  'wheel/slot_test.cpp',
  'wheel/wheel_test.cpp',
  'task/cancel_test.cpp',
  'task/misuse_test.cpp',
  'task/shapes_test.cpp',
  'task/task_test.cpp',
  'io/batch_test.cpp',
  'loop/finally_test.cpp',
  'loop/loop_test.cpp',
  'time/clock_model_test.cpp',
  'time/sleep_test.cpp',
  'time/timer_test.cpp',
  'sync/cancel_storm_test.cpp',
  'sync/rate_limit_test.cpp',
  'sync/sync_test.cpp',
  'cores/cores_test.cpp',
  'cores/offload_test.cpp',
  'cores/quota_test.cpp',
  'cores/shutdown_test.cpp',
  'net/close_test.cpp',
  'net/connection_test.cpp',
  'net/holding_test.cpp',
  'net/kept_message_test.cpp',
  'net/kernel_test.cpp',
  'net/pressure_test.cpp',
  'net/proxy_test.cpp',
  'net/read_test.cpp',
  'net/serve_test.cpp',
  'net/udp_test.cpp',
  'net/write_test.cpp',
  'sim/simulation_test.cpp',
  'manual/door_test.cpp',
  'manual/tasks_test.cpp',
)

dl_dep = cpp.find_library('dl')
unit_dependencies = [cotick_dep, dl_dep]

spdlog_dep = dependency('spdlog', required: get_option('tests'), include_type: 'system')
if spdlog_dep.found()
  unit_sources += files('manual/servers_test.cpp')
  unit_dependencies += spdlog_dep
endif
if modules['tls']
  unit_sources += [
    files('tls/tls_test.cpp'),
    custom_target(output: ['certificate.pem', 'expired.pem', 'intermediate.pem', 'issued.pem', 'key.pem'],
      command: [find_program('make_certificates.sh'), '@OUTDIR@']),
  ]
  unit_dependencies += openssl_dep
endif
if modules['websocket']
  unit_sources += files('websocket/websocket_test.cpp')
  executable('manual_websocket_client', 'manual/websocket_client.cpp', dependencies: cotick_dep)
endif
if modules['redis']
  unit_sources += files('redis/failover_test.cpp', 'redis/redis_test.cpp', 'redis/sharing_test.cpp', 'manual/redis_test.cpp')
endif
if modules['tls'] and modules['websocket']
  unit_sources += files('manual/browser_test.cpp')
endif
if has_examples
  unit_sources += files('arena/arena_test.cpp')
  unit_dependencies += game_dep
  executable('seeds', 'arena/seeds.cpp', dependencies: game_dep)
endif

# Unoptimised, the tests compile three times as fast, and show that coroutines need no optimiser to be safe.
unit_tests = executable('unit_tests', unit_sources,
  dependencies: unit_dependencies,
  include_directories: '../src',
  cpp_args: [
    '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS',
    '-DPROJECT_VERSION="@0@"'.format(meson.project_version()),
    '-DCERTIFICATES="@0@"'.format(meson.current_build_dir()),
  ],
  override_options: ['optimization=0'],
)
test('unit', unit_tests, timeout: 900)
test('unit without io_uring', executable('deny_io_uring', 'deny_io_uring.cpp'),
  args: [unit_tests, '--source-file=*/net/*,*/time/*,*/loop/*'],
  timeout: 900,
)

# Debian's Python first, because it is the one that sees Debian's python3-* packages.
python = find_program('/usr/bin/python3', 'python3', required: get_option('tests'))
if has_examples and python.found()
  foreach name : ['endings', 'examples', 'outside', 'source', 'web']
    test(name, python,
      args: ['-B', '-W', 'ignore', '-m', 'unittest', 'test_' + name],
      workdir: meson.current_source_dir() / 'programs',
      env: {'COTICK_BUILD': meson.project_build_root()},
      suite: 'programs',
      timeout: 900,
    )
  endforeach
endif

if get_option('fuzzers')
  foreach name : ['peer', 'tasks', 'wheel']
    executable('fuzz_' + name, 'fuzz' / name + '.cpp', dependencies: cotick_dep, link_args: '-fsanitize=fuzzer')
  endforeach
endif

executable('endings', 'programs/endings.cpp', dependencies: [cotick_dep, dl_dep])
executable('tutorial_server', 'manual/tutorial/server.cpp', dependencies: cotick_dep)
test('tutorial', executable('tutorial_test', 'manual/tutorial/room_test.cpp', dependencies: cotick_dep, override_options: ['optimization=0']))
