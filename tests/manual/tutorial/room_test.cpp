#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include "room.hpp"

task<> one_blow_then_silence() {
  task_group server;
  server.spawn(room_server(address::loopback(7000)));
  co_await yield();  // Lets it start listening.

  auto stream = co_await connect(address::loopback(7000));
  connection player(std::move(stream).value(), line_framing());
  player.send("knight");
  player.send("attack");

  std::string last;
  while (auto line = co_await player.receive()) last = *line;
  CHECK(last == "the boss heals to 100");
  CHECK(now() >= 30s / tick_length());

  request_stop();
  co_await server.join();
}

TEST_CASE("the boss heals, and a silent player is dropped") {
  for (int seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    simulation world{seed, {.latency = 50ms, .jitter = 100ms, .short_io = 0.5}};
    world.time_limit = 10min;
    world.run(one_blow_then_silence());
  }
}
