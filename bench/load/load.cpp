// The load generator. It connects to loopback only, checks what comes back, and meters the server's process.

#include <array>
#include <cstring>

#include "library/contender.hpp"

#if COTICK_HAS_TLS
#include <cotick/tls/tls.hpp>
#endif
#if COTICK_HAS_WEBSOCKET
#include <cotick/websocket/websocket.hpp>
#endif

using namespace cotick;
using namespace std::chrono_literals;

namespace bench {
namespace {

address server() { return address::loopback(static_cast<std::uint16_t>(given.port)); }

std::string random_payload() {
  std::string payload(static_cast<std::size_t>(given.bytes), '\0');
  for (char& byte : payload) byte = static_cast<char>(random_below(256));
  return payload;
}

void require_echo(std::string_view echoed, std::string_view sent) {
  if (echoed != sent) throw std::runtime_error("the echo differs from what was sent");
}

task<tcp_stream> dial() {
  auto stream = co_await connect(server());
  co_return std::move(stream).value();
}

template <framing& (*Format)()>
task<connection> dial_framed() {
  tcp_stream stream = co_await dial();
  co_return connection(std::move(stream), Format());
}

template <class Peer>
task<std::vector<Peer>> dial_all(task<Peer> (*dial_one)()) {
  std::vector<Peer> peers;
  while (peers.size() < given.count()) peers.push_back(co_await dial_one());
  co_return peers;
}

/// Runs `work` for every peer until the meter is done. The first failure fails the run.
template <class Peer>
task<> drive(std::vector<Peer>& peers, auto work, double expected_per_second = 0) {
  std::vector<task<>> workers;
  for (Peer& peer : peers) workers.push_back(work(peer));
  co_await race(measure(expected_per_second), all(std::move(workers)));
}

auto echo_of(tcp_stream& peer) { return peer.read_exactly(static_cast<std::size_t>(given.bytes)); }
auto echo_of(connection& peer) { return peer.receive(); }

template <auto Dial>
task<> echo() {
  auto peers = co_await dial_all(Dial);
  const std::string payload = random_payload();
  const auto work = [&payload](auto& peer) -> task<> {
    for (;;) {
      for (int sent = 0; sent < given.pipeline; ++sent) peer.send(payload).value();
      for (int got = 0; got < given.pipeline; ++got, ++work_done) {
        const auto echoed = co_await echo_of(peer);
        require_echo(echoed.value(), payload);
      }
    }
  };
  co_await drive(peers, work);
}

/// An empty message comes back to its sender alone, which shows that the server has seated it.
task<> greet_all(std::vector<connection>& peers) {
  for (connection& peer : peers) {
    peer.send({});
    const auto echoed = co_await peer.receive();
    require_echo(echoed.value(), {});
  }
}

template <auto Dial>
task<> broadcast() {
  auto peers = co_await dial_all(Dial);
  co_await greet_all(peers);
  const std::string payload = random_payload();
  const auto work = [&](connection& peer) -> task<> {
    for (;;) {
      const auto heard = co_await peer.receive();
      require_echo(heard.value(), payload);
      if (++work_done % peers.size() == 0) peer.send(payload);
    }
  };
  peers.front().send(payload);
  co_await drive(peers, work);
}

task<> idle() {
  const double before = resident_bytes(given.server_pid);
  auto peers = co_await dial_all(dial_framed<u32_framing>);
  co_await greet_all(peers);
  report("bytes_each", (resident_bytes(given.server_pid) - before) / given.size);
}

task<> kick() {
  auto peers = co_await dial_all(dial_framed<u32_framing>);
  co_await greet_all(peers);
  const meter window;
  peers.front().send("everybody out");
  for (connection& peer : peers) {
    const auto end = co_await peer.receive();
    work_done += end.error() == errc::end_of_stream ? 1 : 0;
  }
  co_await sleep_for(700ms);  // The peers stay, so the server has to cancel each receive and close on its own.
  window.finish();
}

task<> udp() {
  std::vector<udp_socket> sockets;
  while (sockets.size() < given.count())
    sockets.push_back(udp_socket::connect(server(), {.receive_limit = 2048}).value());
  const std::string payload = random_payload();
  const auto work = [&payload](udp_socket& socket) -> task<> {
    for (;;) {
      for (int sent = 0; sent < given.pipeline; ++sent) socket.send(payload).value();
      for (int got = 0; got < given.pipeline; ++got, ++work_done) {
        const auto echoed = co_await within(2s, socket.receive_from());
        require_echo(echoed.value().bytes, payload);
      }
    }
  };
  co_await drive(sockets, work);
}

task<> players() {
  auto peers = co_await dial_all(dial_framed<u16_framing>);
  const auto frame = game::frame_ticks * 10ms;
  const auto measured_from = monotonic_now() + given.warm_up();
  std::vector<double> lateness_us;
  const auto work = [&](connection& peer) -> task<> {
    timer hands;
    const std::array<char, game::input_bytes> input{};
    hands.start_repeating(frame, [&] { peer.send(bytes_of(input)); });
    hands.restart(ticks{1 + random_below(static_cast<std::uint32_t>(frame / tick_length()))});
    for (;; ++work_done) {
      const auto snapshot = co_await peer.receive();
      if (snapshot.value().size() != game::snapshot_bytes) throw std::runtime_error("a snapshot has the wrong size");
      std::int64_t due = 0;
      std::memcpy(&due, snapshot->data(), sizeof due);
      if (due > measured_from.count()) lateness_us.push_back(static_cast<double>(monotonic_now().count() - due) / 1e3);
    }
  };
  co_await drive(peers, work, given.size * static_cast<double>(1s / frame));
  report_quantiles("lateness_us", std::move(lateness_us));
}

/// A tick of 1 ms spreads the players' inputs over the server's tick. Epoll, so that it runs wherever the peers do.
template <task<> (*Main)()>
void generate() {
  run(Main(), {.tick = 1ms, .driver = driver_kind::epoll, .shutdown_timeout = 0s, .slow_task_threshold = 0s});
}

const std::array workloads{
    workload("tcp_echo", generate<echo<dial>>),
    workload("framed_echo", generate<echo<dial_framed<u32_framing>>>),
    workload("framed_broadcast", generate<broadcast<dial_framed<u32_framing>>>),
    workload("idle", generate<idle>),
    workload("kick", generate<kick>),
    workload("udp_echo", generate<udp>),
    workload("game", generate<players>),
    workload("everyday_game", generate<players>),
};

#if COTICK_HAS_WEBSOCKET
task<connection> dial_websocket() {
  tcp_stream stream = co_await dial();
  auto upgraded = co_await websocket::connect(std::move(stream), "localhost");
  co_return std::move(upgraded).value();
}

const workload websocket_echo("websocket_echo", generate<echo<dial_websocket>>);
const workload websocket_broadcast("websocket_broadcast", generate<broadcast<dial_websocket>>);
#endif

#if COTICK_HAS_TLS
task<tcp_stream> dial_tls() {
  static const auto trust = tls::context::client(given.certificates + "/certificate.pem");
  tcp_stream stream = co_await dial();
  auto secured = co_await tls::connect(std::move(stream), trust, "localhost");
  co_return std::move(secured).value();
}

const workload tls_echo("tls_echo", generate<echo<dial_tls>>);
#endif

}  // namespace
}  // namespace bench
