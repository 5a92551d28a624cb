#include <uv.h>

#include <deque>

#include "baseline/reactor.hpp"

namespace bench {
namespace {

void sleep_again(uv_timer_t* timer, int delay) {
  const auto wake = [](uv_timer_t* due) { ++work_done, sleep_again(due, next_delay()); };
  // On a grid of 10 ms, so that it too takes one wake-up from the kernel for each tick.
  uv_timer_start(timer, wake, static_cast<std::uint64_t>(delay) * 10 - uv_now(timer->loop) % 10, 0);
}

void sleepers() {
  const double before = resident_bytes();
  std::vector<uv_timer_t> timers(given.count());
  for (uv_timer_t& timer : timers) uv_timer_init(uv_default_loop(), &timer);
  uv_update_time(uv_default_loop());
  for (uv_timer_t& timer : timers) sleep_again(&timer, first_delay());

  const auto run_for = [](std::chrono::milliseconds length) {
    for (const auto end = monotonic_now() + length; monotonic_now() < end;) uv_run(uv_default_loop(), UV_RUN_ONCE);
  };
  run_for(given.warm_up());
  const meter window;
  run_for(given.window());
  window.finish(expected_wakes());
  report("bytes_each", (resident_bytes() - before) / given.size);
}

struct queued_write {
  uv_write_t request;
  std::string bytes;
};

/// Tries the socket first, and copies only what it would not take.
void echo(uv_stream_t* peer, ssize_t count, const uv_buf_t* buffer) {
  if (count < 0) uv_read_stop(peer);
  if (count <= 0) return;
  uv_buf_t rest = uv_buf_init(buffer->base, static_cast<unsigned>(count));
  const int sent = std::max(uv_try_write(peer, &rest, 1), 0);
  if (sent == count) return;

  auto* const queued = new queued_write{{}, std::string(buffer->base + sent, buffer->base + count)};
  queued->request.data = queued;
  rest = uv_buf_init(queued->bytes.data(), static_cast<unsigned>(queued->bytes.size()));
  uv_write(&queued->request, peer, &rest, 1,
           [](uv_write_t* done, int) { delete static_cast<queued_write*>(done->data); });
}

void accept_one(uv_stream_t* door, int /*status*/) {
  static std::deque<uv_tcp_t> peers;
  static std::array<char, 65536> shared_buffer;
  uv_tcp_init(door->loop, &peers.emplace_back());
  auto* const peer = reinterpret_cast<uv_stream_t*>(&peers.back());
  uv_accept(door, peer);
  const auto lend_buffer = [](uv_handle_t*, std::size_t, uv_buf_t* lent) {
    *lent = uv_buf_init(shared_buffer.data(), shared_buffer.size());
  };
  uv_read_start(peer, lend_buffer, echo);
}

void tcp_echo() {
  uv_tcp_t door;
  uv_tcp_init(uv_default_loop(), &door);
  uv_tcp_open(&door, baseline::open_server_socket(SOCK_STREAM));
  uv_listen(reinterpret_cast<uv_stream_t*>(&door), SOMAXCONN, accept_one);
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

const std::array workloads{workload("sleepers", sleepers), workload("tcp_echo", tcp_echo)};

}  // namespace
}  // namespace bench
