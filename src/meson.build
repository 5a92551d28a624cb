sources = files(
  'base/address.cpp',
  'base/block_pool.cpp',
  'base/bytes.cpp',
  'base/diagnostics.cpp',
  'base/error.cpp',
  'base/log.cpp',
  'base/log_writer.cpp',
  'base/run_depot.cpp',
  'wheel/slot.cpp',
  'wheel/timing_wheel.cpp',
  'task/dump.cpp',
  'task/reports.cpp',
  'task/scheduler.cpp',
  'task/task_group.cpp',
  'task/wait_queue.cpp',
  'io/epoll/epoll_driver.cpp',
  'io/epoll/epoll_port.cpp',
  'io/datagram_batch.cpp',
  'io/kernel_driver.cpp',
  'io/start_driver.cpp',
  'io/uring/ring.cpp',
  'io/uring/uring_driver.cpp',
  'io/uring/uring_port.cpp',
  'loop/buffer_budget.cpp',
  'loop/descriptor_watch.cpp',
  'loop/lookahead.cpp',
  'loop/loop.cpp',
  'loop/obligation.cpp',
  'loop/owed_work.cpp',
  'loop/shutdown.cpp',
  'loop/signals.cpp',
  'loop/statistics.cpp',
  'loop/tick_clock.cpp',
  'loop/turn.cpp',
  'time/alarm.cpp',
  'time/delay.cpp',
  'time/game_clock.cpp',
  'time/ticker.cpp',
  'time/timeline.cpp',
  'time/timer.cpp',
  'sync/rate_limit.cpp',
  'cores/cores.cpp',
  'cores/cpus.cpp',
  'cores/grace_period.cpp',
  'cores/mailbox.cpp',
  'cores/meeting_point.cpp',
  'cores/message.cpp',
  'cores/offload.cpp',
  'cores/thread_pool.cpp',
  'net/audience.cpp',
  'net/bind_socket.cpp',
  'net/codec.cpp',
  'net/connect.cpp',
  'net/endpoint.cpp',
  'net/endpoint_input.cpp',
  'net/endpoint_output.cpp',
  'net/framing.cpp',
  'net/input_gate.cpp',
  'net/listener.cpp',
  'net/move_to.cpp',
  'net/outbox.cpp',
  'net/proxy_protocol.cpp',
  'net/serve.cpp',
  'net/stream.cpp',
  'net/tcp_transport.cpp',
  'net/udp.cpp',
  'sim/simulation.cpp',
  'sim/virtual_datagrams.cpp',
  'sim/virtual_network.cpp',
  'sim/virtual_stream.cpp',
  'inspect/prometheus.cpp',
)
libraries = [dependency('liburing', version: '>= 2.3', include_type: 'system'), fmt_dep, threads_dep]
modules = {}

openssl_dep = dependency('openssl', version: '>= 3', required: get_option('tls'), include_type: 'system')
modules += {'tls': openssl_dep.found()}
if modules['tls']
  sources += files('tls/context.cpp', 'tls/errors.cpp', 'tls/session.cpp')
  libraries += openssl_dep
endif

wslay_dep = cpp.find_library('wslay', has_headers: 'wslay/wslay.h', required: get_option('websocket'))
crypto_dep = dependency('libcrypto', required: get_option('websocket'), include_type: 'system')
has_beast = cpp.has_header('boost/beast/http/parser.hpp', required: get_option('websocket'))
modules += {'websocket': wslay_dep.found() and crypto_dep.found() and has_beast}
if modules['websocket']
  sources += files('http/head.cpp', 'websocket/frame_writer.cpp', 'websocket/framing.cpp', 'websocket/handshake.cpp')
  libraries += [wslay_dep, crypto_dep]
endif

hiredis_dep = dependency('hiredis', required: get_option('redis'), include_type: 'system')
modules += {'redis': hiredis_dep.found()}
if modules['redis']
  sources += files(
    'redis/blocking_pool.cpp',
    'redis/client.cpp',
    'redis/commands.cpp',
    'redis/link.cpp',
    'redis/pipeline.cpp',
    'redis/protocol.cpp',
    'redis/subscriber.cpp',
  )
  libraries += hiredis_dep
endif

features = configuration_data()
foreach name, enabled : modules
  features.set10('COTICK_HAS_' + name.to_upper(), enabled)
endforeach
summary(modules, section: 'Optional modules', bool_yn: true)

public_includes = include_directories('../include')
cotick_lib = library('cotick', sources,
  include_directories: public_includes,
  dependencies: libraries,
  # Without these, position-independent code reaches the loop's thread-local state through a function call.
  cpp_args: ['-ftls-model=initial-exec', '-fno-semantic-interposition'],
  override_options: ['cpp_std=c++20'],
  version: meson.project_version(),
  install: true,
)

cotick_dep = declare_dependency(link_with: cotick_lib, include_directories: public_includes, dependencies: threads_dep)
meson.override_dependency('cotick', cotick_dep)
