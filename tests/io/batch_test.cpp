#include "io/batch_forecast.hpp"
#include "support.hpp"

namespace {

using detail::batch_forecast;

/// The batch after one period in which each of `sockets` had `messages`.
unsigned batch_after(std::size_t sockets, int messages, std::chrono::milliseconds period = 10ms) {
  batch_forecast forecast;
  forecast.batch_at(1s);
  std::vector<batch_forecast::mark> marks(sockets);
  for (int round = 0; round < messages; ++round) {
    for (batch_forecast::mark& socket : marks) forecast.note_input(socket);
  }
  return forecast.batch_at(1s + period);
}

}  // namespace

TEST_CASE("a few sockets are never batched, however much they send") {
  CHECK(batch_after(1, 10'000) == 1);
  CHECK(batch_after(63, 100) == 1);
}

TEST_CASE("a batch is a share of the busy sockets, up to a limit") {
  CHECK(batch_after(100, 7) == 25);
  CHECK(batch_after(10'000, 1) == 64);
}

TEST_CASE("a burst before a long silence is no reason to batch") { CHECK(batch_after(1000, 1, 500ms) == 1); }

TEST_CASE("a lone message after a crowd is handled without waiting for a batch or a tick") {
  on_real_drivers(
      []() -> task<> {
        std::vector<two_ends<tcp_stream>> crowd;
        for (int index = 0; index < 100; ++index) crowd.push_back(co_await stream_pair());
        for (const auto until = statistics().uptime + 50ms; statistics().uptime < until;) {
          for (auto& ends : crowd) ends.client.send("x");
          for (auto& ends : crowd) co_await ends.server.read_some();
        }
        crowd[0].client.send("alone");
        const auto heard = co_await crowd[0].server.read_some();
        CHECK(text(heard) == "alone");
        CHECK(now() == 0);
      },
      {.tick = 5s, .shutdown_timeout = 0s});
}

TEST_CASE("a batch wait out of range is refused") {
  for (const std::chrono::nanoseconds wait : {-1ms, 2ms}) {
    CHECK_THROWS_WITH(run(forever(), {.uring = {.batch_wait = wait}}),
                      "uring_options::batch_wait must be from 0 to 1 ms");
  }
}
