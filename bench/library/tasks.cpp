#include <array>
#include <deque>

#include "library/contender.hpp"

using namespace cotick;
using namespace std::chrono_literals;

namespace bench {
namespace {

task<> finish_at_once() { co_return static_cast<void>(++work_done); }

task<> spawning() {
  task_group group;
  for (phases run; run.more();) {
    for (int index = 0; index < given.size; ++index) group.spawn(finish_at_once());
    co_await group.join();
  }
}

/// Only the cancelling is timed.
task<> cancelling() {
  const auto sleep_long = []() -> task<> { co_await sleep_ticks(1000 + next_delay()); };
  std::chrono::nanoseconds spent{};
  task_group group;
  double cancelled = 0;
  for (const meter window; !window.expired(); cancelled += given.size) {
    for (int index = 0; index < given.size; ++index) group.spawn(sleep_long());
    co_await yield();
    const auto began = thread_cpu_time();
    co_await group.cancel();
    spent += thread_cpu_time() - began;
  }
  report("cpu_ns", static_cast<double>(spent.count()) / cancelled);
}

/// `given.size` pairs of tasks pass a number back and forth. `receive` says how one side waits for it.
task<> ping_pong(auto receive) {
  const auto serve_balls = [](channel<int>& in, channel<int>& out) -> task<> {
    while (auto ball = co_await in.receive()) co_await out.send(*ball);
  };
  const auto play = [](channel<int>& out, channel<int>& in, auto wait) -> task<> {
    for (int ball = 0;; ++work_done) {
      co_await out.send(ball);
      co_await wait(in);
    }
  };
  std::deque<channel<int>> channels;
  task_group players;
  for (int pair = 0; pair < given.size; ++pair) {
    channel<int>& there = channels.emplace_back(1);
    channel<int>& back = channels.emplace_back(1);
    players.spawn(serve_balls(there, back));
    players.spawn(play(there, back, receive));
  }
  co_await measure();
}

task<> channels() {
  return ping_pong([](channel<int>& in) { return in.receive(); });
}
task<> deadlines() {
  return ping_pong([](channel<int>& in) { return within(30s, in.receive()); });
}
task<> races() {
  return ping_pong([](channel<int>& in) { return race(in.receive(), sleep_ticks(3000)); });
}
task<> alls() {
  return ping_pong([](channel<int>& in) { return all(in.receive(), sleep_ticks(0)); });
}

/// `given.size` tasks repeat `step`.
task<> contend(auto step) {
  task_group group;
  for (int index = 0; index < given.size; ++index) {
    group.spawn([&step]() -> task<> {
      for (;; ++work_done) co_await step();
    });
  }
  co_await measure();
}

task<> mutexes() {
  mutex lock;
  co_await contend([&lock] { return lock.lock(); });
}

task<> semaphores() {
  semaphore permits(4);
  co_await contend([&permits] { return permits.acquire(); });
}

task<> events() {
  event flag;
  task_group setter;
  setter.spawn([&flag]() -> task<> {
    for (;; flag.set(), flag.reset()) co_await yield();
  });
  co_await contend([&flag] { return flag.wait(); });
}

task<> offloading() {
  return contend([] { return offload([](int value) { return value + 1; }, 1); });
}

task<> calling() {
  if (core_index() == 1) co_return co_await stop_requested();
  co_await contend([] { return call_on(1, [](int value) { return value + 1; }, 1); });
  stop_all_cores();
}

const std::array workloads{
    workload("spawn", on_loop<spawning>),
    workload("cancel", on_loop<cancelling>),
    workload("channel", on_loop<channels>),
    workload("within", on_loop<deadlines>),
    workload("race", on_loop<races>),
    workload("all", on_loop<alls>),
    workload("mutex", on_loop<mutexes>),
    workload("semaphore", on_loop<semaphores>),
    workload("event", on_loop<events>),
    workload("offload", on_loop<offloading>),
    workload("call", [] { run_on_cores(calling, {.count = 2, .loop = options()}); }),
};

}  // namespace
}  // namespace bench
