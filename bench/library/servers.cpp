#include <array>
#include <cstring>
#include <deque>

#include "baseline/timer_queues.hpp"
#include "library/contender.hpp"

#if COTICK_HAS_TLS
#include <cotick/tls/tls.hpp>
#endif
#if COTICK_HAS_WEBSOCKET
#include <cotick/websocket/websocket.hpp>
#endif
#if COTICK_HAS_REDIS
#include <cotick/redis/redis.hpp>
#endif

using namespace cotick;
using namespace std::chrono_literals;

namespace bench {
namespace {

listener open_door() {
  listener door = listen(address::loopback()).value();
  announce_port(door.local_address().port());
  return door;
}

task<> echo_bytes(tcp_stream peer) {
  while (auto bytes = co_await peer.read_some()) co_await peer.write(*bytes);
}

task<> echo_messages(connection peer) {
  while (auto message = co_await peer.receive()) co_await peer.write(*message);
}

task<> echo_with_deadlines(connection peer) {
  while (auto message = co_await within(1min, peer.receive())) peer.send(*message);
}

task<> relay(connection peer) {
  static audience everyone;
  const auto seat = everyone.join(peer);
  while (auto message = co_await peer.receive()) message->empty() ? peer.send({}) : everyone.send(*message);
}

/// Echoes an empty message, and takes any other as the word to drop every connection.
task<> kicking_server() {
  task_group sessions;
  const auto session = [&sessions](connection peer) -> task<> {
    while (auto message = co_await peer.receive()) message->empty() ? void(peer.send({})) : sessions.cancel_soon();
  };
  listener door = open_door();
  while (auto stream = co_await door.accept()) sessions.spawn(session(connection(std::move(*stream), u32_framing())));
}

task<> udp_echo() {
  udp_socket socket = udp_socket::bind(address::loopback(), {.socket = {.receive_buffer = 1 << 20}}).value();
  announce_port(socket.local_address().port());
  while (auto arrived = co_await socket.receive_from()) socket.send_to(arrived->bytes, arrived->sender);
}

/// Both ends in one process, to count allocations.
task<> messages_in_process() {
  listener door = listen(address::loopback()).value();
  spawn(serve(door, u32_framing(), echo_with_deadlines));
  auto stream = co_await connect(door.local_address());
  connection server(std::move(stream).value(), u32_framing());
  const std::string message(static_cast<std::size_t>(given.bytes), 'm');
  for (phases run; run.more(); ++work_done) {
    server.send(message);
    const auto echoed = co_await server.receive();
    if (echoed.value() != message) throw std::runtime_error("the echo differs");
  }
}

task<> send_snapshots(audience& room, std::int64_t first_tick) {
  const auto origin = monotonic_now() - statistics().uptime;
  std::array<char, game::snapshot_bytes> snapshot{};
  for (std::int64_t tick = first_tick;; tick += game::frame_ticks) {
    co_await sleep_until(tick);
    const std::int64_t due = (origin + tick * tick_length()).count();
    std::memcpy(snapshot.data(), &due, sizeof due);
    room.send(bytes_of(snapshot));
  }
}

/// The baseline's entities on cotick's loop, to show the driver's share of the gain apart from the wheel's.
task<> entities_on_a_heap() {
  baseline::sleepers<baseline::binary_heap> entities(given.entities);
  for (const std::int64_t start = now();; entities.run_until(now() - start)) co_await sleep_ticks(1);
}

task<> game_server() {
  std::deque<audience> rooms(1 + given.count() / game::room_size);
  task_group world;
  std::int64_t phase = 0;
  for (audience& room : rooms) world.spawn(send_snapshots(room, 1 + phase++ % game::frame_ticks));
  if (given.variant == "heap") world.spawn(entities_on_a_heap());
  for (int index = 0; index < given.entities && given.variant != "heap"; ++index) world.spawn(sleeper());

  std::size_t joined = 0;
  const auto session = [&](connection player) -> task<> {
    const auto seat = rooms.at(joined++ / game::room_size).join(player);
    timer idle;
    idle.start(ticks{game::idle_ticks}, [&player] { player.close(); });
    while (auto input = co_await player.receive()) idle.restart(ticks{game::idle_ticks});
  };
  co_await serve(open_door(), u16_framing(), session);
}

/// The same load, written as the manual teaches.
struct everyday_room {
  game_clock clock;
  audience players;
  task_group tasks;

  task<> run_frames(int phase) {
    // Starting the entities takes several ticks, after which a plain sleep would put every room in the same phase.
    do co_await sleep_ticks(1);
    while (now() % game::frame_ticks != phase);
    const auto origin = monotonic_now() - statistics().uptime;
    const std::int64_t first_tick = now();
    std::array<char, game::snapshot_bytes> snapshot{};
    for (ticker frames(clock, ticks{game::frame_ticks});;) {
      const ticker::frame frame = co_await frames.next();
      const std::int64_t due = (origin + (first_tick + frame.number * game::frame_ticks) * tick_length()).count();
      std::memcpy(snapshot.data(), &due, sizeof due);
      players.send_latest(bytes_of(snapshot));
    }
  }

  task<> live() {
    for (int delay = first_delay();; delay = next_delay(), ++work_done) co_await clock.sleep_for(whole_ticks(delay));
  }

  task<> play(connection player) {
    const auto seat = players.join(player);
    while (auto input = co_await within(30s, player.receive())) continue;
  }
};

task<> everyday_server() {
  std::deque<everyday_room> rooms(1 + given.count() / game::room_size);
  int phase = 0;
  for (everyday_room& room : rooms) room.tasks.spawn(room.run_frames(phase++ % game::frame_ticks));
  for (std::size_t index = 0; index < static_cast<std::size_t>(given.entities); ++index) {
    everyday_room& room = rooms[index % rooms.size()];
    room.tasks.spawn(room.live());
  }
  std::size_t joined = 0;
  co_await serve(open_door(), u16_framing(),
                 [&](connection player) { return rooms.at(joined++ / game::room_size).play(std::move(player)); });
}

task<> serve_bytes() { co_await serve(open_door(), echo_bytes); }

template <task<> (*Handler)(connection)>
task<> serve_framed() {
  co_await serve(open_door(), u32_framing(), Handler);
}

const std::array workloads{
    workload("tcp_echo", on_loop<serve_bytes>),
    workload("framed_echo", on_loop<serve_framed<echo_messages>>),
    workload("framed_broadcast", on_loop<serve_framed<relay>>),
    workload("idle", on_loop<serve_framed<echo_with_deadlines>>),
    workload("kick", on_loop<kicking_server>),
    workload("udp_echo", on_loop<udp_echo>),
    workload("messages", on_loop<messages_in_process>),
    workload("game", on_loop<game_server>),
    workload("everyday_game", on_loop<everyday_server>),
};

#if COTICK_HAS_WEBSOCKET
template <task<> (*Handler)(connection)>
task<> serve_websockets() {
  co_await serve(open_door(), [](tcp_stream stream) -> task<> {
    auto accepted = co_await websocket::accept(std::move(stream));
    if (accepted) co_await Handler(std::move(accepted->peer));
  });
}

const workload websocket_echo("websocket_echo", on_loop<serve_websockets<echo_messages>>);
const workload websocket_broadcast("websocket_broadcast", on_loop<serve_websockets<relay>>);
#endif

#if COTICK_HAS_TLS
task<> tls_server() {
  const auto identity = tls::context::server(given.certificates + "/certificate.pem", given.certificates + "/key.pem");
  const auto handler = [&identity](tcp_stream stream) -> task<> {
    auto secured = co_await tls::accept(std::move(stream), identity);
    if (secured) co_await echo_bytes(std::move(*secured));
  };
  co_await serve(open_door(), handler);
}

const workload tls_echo("tls_echo", on_loop<tls_server>);
#endif

#if COTICK_HAS_REDIS
task<> redis_commands() {
  redis::client server({.port = static_cast<std::uint16_t>(given.port)});
  const std::string value(static_cast<std::size_t>(given.bytes), 'v');
  co_await server.command("SET", "key", value);
  task_group askers;
  for (int index = 0; index < given.size; ++index) {
    askers.spawn([&]() -> task<> {
      for (;;) {
        const auto reply = co_await server.command("GET", "key");
        work_done += reply.value().text == value ? 1 : 0;
      }
    });
  }
  co_await measure();
}

const workload redis_gets("redis", on_loop<redis_commands>);
#endif

}  // namespace
}  // namespace bench
