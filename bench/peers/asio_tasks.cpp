#include <asio.hpp>
#include <asio/experimental/awaitable_operators.hpp>
#include <asio/experimental/channel.hpp>
#include <deque>
#include <thread>

#include "common/measure.hpp"

using namespace std::chrono_literals;

namespace bench {
namespace {

// A concrete executor and no locking are Asio's fastest settings for one thread.
using executor = asio::io_context::executor_type;
using coroutine = asio::awaitable<void, executor>;
using timer = asio::steady_timer::rebind_executor<executor>::other;
using channel = asio::experimental::channel<executor, void(std::error_code, int)>;
constexpr asio::use_awaitable_t<executor> await;

asio::io_context& loop() {
  static auto* const context = new asio::io_context(ASIO_CONCURRENCY_HINT_UNSAFE);  // Tearing it down would take long.
  return *context;
}

void start(coroutine body) { asio::co_spawn(loop().get_executor(), std::move(body), asio::detached); }

void measure(asio::io_context& context, double expected_per_second = 0) {
  context.run_for(given.warm_up());
  const meter window;
  context.run_for(given.window());
  window.finish(expected_per_second);
}

coroutine sleeper(const std::chrono::steady_clock::time_point& origin) {
  timer alarm(loop().get_executor());
  // On a grid of 10 ms, so that it too takes one wake-up from the kernel for each tick.
  for (int delay = first_delay();; delay = next_delay(), ++work_done) {
    alarm.expires_at(origin + ((std::chrono::steady_clock::now() - origin) / 10ms + delay) * 10ms);
    co_await alarm.async_wait(await);
  }
}

void sleepers() {
  static const auto origin = std::chrono::steady_clock::now();
  const double before = resident_bytes();
  for (int index = 0; index < given.size; ++index) start(sleeper(origin));
  bool started = false;
  asio::post(loop(), [&] { asio::post(loop(), [&] { started = true; }); });
  while (!started) loop().run_one();
  measure(loop(), expected_wakes());
  report("bytes_each", (resident_bytes() - before) / given.size);
}

void spawning() {
  for (phases run; run.more(); loop().restart()) {
    for (int index = 0; index < given.size; ++index) start([]() -> coroutine { co_return void(++work_done); }());
    loop().run();
  }
}

void cancelling() {
  const auto sleep_long = []() -> coroutine {
    timer alarm(loop().get_executor(), (1000 + next_delay()) * 10ms);
    std::error_code cancelled;  // Spares it an exception.
    co_await alarm.async_wait(asio::redirect_error(await, cancelled));
  };
  std::chrono::nanoseconds spent{};
  double cancelled = 0;
  for (const meter window; !window.expired(); cancelled += given.size, loop().restart()) {
    std::vector<asio::cancellation_signal> signals(given.count());
    for (auto& signal : signals) {
      asio::co_spawn(loop().get_executor(), sleep_long(), asio::bind_cancellation_slot(signal.slot(), asio::detached));
    }
    loop().poll();
    const auto began = thread_cpu_time();
    for (auto& signal : signals) signal.emit(asio::cancellation_type::terminal);
    loop().run();
    spent += thread_cpu_time() - began;
  }
  report("cpu_ns", static_cast<double>(spent.count()) / cancelled);
}

coroutine serve_balls(channel& in, channel& out) {
  for (;;) {
    const int ball = co_await in.async_receive(await);
    if (!out.try_send(std::error_code{}, ball)) co_await out.async_send({}, ball, await);
  }
}

coroutine play(channel& out, channel& in, bool with_deadline) {
  using asio::experimental::awaitable_operators::operator||;
  timer deadline(loop().get_executor());
  for (int ball = 0;; ++work_done) {
    if (!out.try_send(std::error_code{}, ball)) co_await out.async_send({}, ball, await);
    if (with_deadline) {
      deadline.expires_after(30s);
      co_await (in.async_receive(await) || deadline.async_wait(await));
    } else {
      co_await in.async_receive(await);
    }
  }
}

template <bool WithDeadline>
void ping_pong() {
  static auto* const channels = new std::deque<channel>;
  for (int pair = 0; pair < given.size; ++pair) {
    channel& there = channels->emplace_back(loop().get_executor(), 1);
    channel& back = channels->emplace_back(loop().get_executor(), 1);
    start(serve_balls(there, back));
    start(play(there, back, WithDeadline));
  }
  measure(loop());
}

void pin_to_nth_cpu(const cpu_set_t& allowed, int nth) {
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed) || nth-- != 0) continue;
    cpu_set_t one{};
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
  }
}

void call_again(asio::io_context& here, asio::io_context& there) {
  asio::post(there, [&] { asio::post(here, [&] { ++work_done, call_again(here, there); }); });
}

void calling() {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  asio::io_context here(1);
  asio::io_context there(1);
  const std::array keep_running{asio::make_work_guard(here), asio::make_work_guard(there)};
  const std::jthread other([&] { pin_to_nth_cpu(allowed, 1), there.run(); });
  pin_to_nth_cpu(allowed, 0);
  for (int index = 0; index < given.size; ++index) call_again(here, there);
  measure(here);
  there.stop();
}

const std::array workloads{workload("sleepers", sleepers),      workload("spawn", spawning),
                           workload("cancel", cancelling),      workload("channel", ping_pong<false>),
                           workload("within", ping_pong<true>), workload("call", calling)};

}  // namespace
}  // namespace bench
