#include <latch>
#include <thread>

#include "support.hpp"

namespace {

task<> failing(std::string why) {
  throw std::runtime_error(why);
  co_return;
}

task<std::uint64_t> flood(int count) {
  for (int index = 0; index < count; ++index) spawn(failing("boom"));
  co_await yield();
  co_return statistics().log_lines_dropped;
}

constexpr loop_options quiet{.driver = driver_kind::epoll, .slow_task_threshold = 0s};

}  // namespace

TEST_CASE("a sink gets the level, the core and the task of each line") {
  const scenario main = []() -> task<> {
    if (core_index() == 1) spawn(failing("boom"));
    co_await yield();
  };
  const auto logged = log_of([&] { run_on_cores(main, {.count = 2, .loop = quiet}); });
  REQUIRE(!logged.empty());
  CHECK(logged.back().level == log_level::error);
  CHECK(logged.back().core == 1);
  CHECK(logged.back().task.ends_with("::failing"));
  CHECK(logged.back().text.ends_with("failed: boom"));
}

TEST_CASE("the text of an exception stays on one line of bounded length") {
  const scenario main = []() -> task<> {
    spawn(failing("a\r\ncotick: forged\x1b[2J" + std::string(1 << 20, 'x')));
    co_await yield();
  };
  const auto logged = log_of([&] { run(main(), quiet); });
  CHECK(contains(logged.at(0).text, "a\\x0d\\x0acotick: forged\\x1b[2Jxxx"));
  CHECK(logged.at(0).text.size() < 5000);
}

TEST_CASE("a flood is cut short and counted, and hides no other kind of line") {
  std::uint64_t dropped = 0;
  const scenario main = [&]() -> task<> {
    dropped = co_await flood(2000);
    auto ends = co_await connection_pair(u16_framing());
    ends.client.send(std::string(70'000, 'x'));
  };
  const auto logged = log_of([&] { run(main(), quiet); });

  std::uint64_t shown = 0;
  std::uint64_t reported = 0;
  for (const log_line& line : logged) {
    shown += line.text.ends_with("boom") ? 1 : 0;
    reported += line.text.ends_with("log lines were dropped") ? std::stoul(line.text) : 0;
  }
  CHECK(shown >= 100);
  CHECK(dropped > 1000);
  CHECK(shown + dropped == 2000);
  CHECK(reported == dropped);
  CHECK(std::ranges::any_of(logged, [](const log_line& line) { return contains(line.text, "was not sent"); }));
}

TEST_CASE("a sink that stalls holds up no loop, and its queue is bounded") {
  std::latch released(1);
  std::size_t taken = 0;
  std::jthread([&] { set_log_sink([&](const log_line&) { released.wait(), ++taken; }); }).join();
  std::uint64_t dropped = 0;
  for (int round = 0; round < 20; ++round) dropped += run(flood(100), quiet);
  CHECK(!flush_log());
  released.count_down();
  while (!flush_log()) continue;
  set_log_sink({});
  CHECK(dropped >= 900);
  CHECK(taken + dropped == 2001);  // With the line that counts the dropped ones.
}

TEST_CASE("a line that the sink throws on goes to stderr") {
  set_log_sink([](const log_line&) { throw std::runtime_error("no disk"); });
  CHECK(contains(stderr_of([] { run(flood(1), quiet); }), "failed: boom"));
  set_log_sink({});
}
