#include <ev.h>
#include <hiredis/adapters/libev.h>
#include <hiredis/async.h>

#include <array>
#include <cmath>

#include "common/measure.hpp"

namespace bench {
namespace {

void run_for(std::chrono::milliseconds length) {
  for (const auto end = monotonic_now() + length; monotonic_now() < end;) ev_run(EV_DEFAULT, EVRUN_ONCE);
}

void measure(double expected_per_second = 0) {
  run_for(given.warm_up());
  const meter window;
  run_for(given.window());
  window.finish(expected_per_second);
}

void sleep_again(struct ev_loop* loop, ev_timer* timer, int delay) {
  // On a grid of 10 ms, so that it too takes one wake-up from the kernel for each tick.
  const double present = ev_now(loop);
  ev_timer_set(timer, (std::floor(present * 100) + delay) / 100 - present, 0);
  ev_timer_start(loop, timer);
}

void wake(struct ev_loop* loop, ev_timer* timer, int /*events*/) {
  ++work_done, sleep_again(loop, timer, next_delay());
}

void sleepers() {
  const double before = resident_bytes();
  std::vector<ev_timer> timers(given.count());
  for (ev_timer& timer : timers) {
    ev_init(&timer, wake);
    sleep_again(EV_DEFAULT, &timer, first_delay());
  }
  measure(expected_wakes());
  report("bytes_each", (resident_bytes() - before) / given.size);
}

void restart() {
  struct ev_loop* const loop = EV_DEFAULT;
  std::vector<ev_timer> timers(given.count());
  for (ev_timer& timer : timers) {
    ev_timer_init(&timer, wake, 0, 30);
    ev_timer_again(loop, &timer);
  }
  for (phases run; run.more(); work_done += 1000) {
    for (int step = 0; step < 1000; ++step)
      ev_timer_again(loop, &timers[random_below(static_cast<std::uint32_t>(given.size))]);
    ev_run(loop, EVRUN_NOWAIT);
  }
}

void ask(redisAsyncContext* server, void* answer, void* value) {
  if (const auto* const reply = static_cast<redisReply*>(answer)) {
    work_done += std::string_view(reply->str, reply->len) == *static_cast<std::string*>(value) ? 1 : 0;
  }
  std::array<const char*, 2> words{"GET", "key"};
  const std::array<std::size_t, 2> sizes{3, 3};
  redisAsyncCommandArgv(server, ask, value, 2, words.data(), sizes.data());
}

void redis_gets() {
  std::string value(static_cast<std::size_t>(given.bytes), 'v');
  redisAsyncContext* const server = redisAsyncConnect("127.0.0.1", given.port);
  redisLibevAttach(EV_DEFAULT, server);
  redisAsyncCommand(server, nullptr, nullptr, "SET key %s", value.c_str());
  for (int index = 0; index < given.size; ++index) ask(server, nullptr, &value);
  measure();
}

const std::array workloads{workload("sleepers", sleepers), workload("restart", restart), workload("redis", redis_gets)};

}  // namespace
}  // namespace bench
