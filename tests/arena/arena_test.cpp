#include "arena/protocol.hpp"
#include "arena/simulated_arena.hpp"
#include "support.hpp"

namespace {

task<connection> dial(std::string first_message) {
  auto stream = co_await connect(arena_address);
  connection server(std::move(stream).value(), u16_framing());
  if (!first_message.empty()) server.send(first_message);
  co_return server;
}

/// What follows `kind` in the next message of that kind.
task<std::string> next_of(connection& server, std::string kind) {
  for (;;) {
    const auto message = co_await server.receive();
    if (message.value().starts_with(kind)) co_return std::string(message->substr(kind.size()));
  }
}

}  // namespace

TEST_CASE("the arena and its bots run a simulated hour with faults, the same for one seed") {
  const auto hour = sanitized() ? 5min : 60min;
  const auto trace_of = [&](std::uint64_t seed) {
    simulation world(seed, rough_weather);
    const arena::bot_record total = world.run(play_arena(hour, 5));
    CHECK(total.faults == 0);
    CHECK(total.disconnects > 0);
    CHECK(total.snapshots > 5 * (hour / arena::frame_period) * 8 / 10);
    return world.trace();
  };
  const std::uint64_t first = trace_of(1);
  CHECK(first == trace_of(1));
  CHECK(first != trace_of(2));
}

TEST_CASE("the arena drops those who never join, and kicks those who ignore its heartbeat") {
  simulate([]() -> task<> {
    const simulated_arena game({});
    connection shy = co_await dial("");
    connection idle = co_await dial("join\tidle");
    co_await next_of(shy, "bye");
    CHECK(now() == 500);
    co_await next_of(idle, "ping");
    const std::string why = co_await next_of(idle, "bye\t");
    CHECK(why == "idle");
    CHECK(now() == 1500);
  });
}

TEST_CASE("nothing moves in a paused room") {
  simulate([]() -> task<> {
    const simulated_arena game({.rooms = 1, .creatures = 100});
    connection player = co_await dial("join\tpauser");
    const auto figures_after = [&player](int frames) -> task<std::string> {
      std::string state;
      for (int frame = 0; frame < frames; ++frame) state = co_await next_of(player, "state\t");
      co_return state.substr(state.find('\t'));
    };
    player.send("move\t1\t0");
    co_await figures_after(20);
    player.send("pause");
    const std::string paused = co_await figures_after(2);
    const std::string later = co_await figures_after(50);
    CHECK(paused == later);
    player.send("resume");
    const std::string resumed = co_await figures_after(5);
    CHECK(resumed.substr(2) != paused.substr(2));
  });
}
