#pragma once

#include <chrono>
#include <vector>

#include "arena/bot.hpp"
#include "arena/hub.hpp"
#include "arena/world.hpp"

inline const cotick::address arena_address = cotick::address::loopback(7000);

/// The arena's own handlers, serving on `arena_address` for as long as this exists.
class simulated_arena {
 public:
  explicit simulated_arena(arena::world_options options) {
    auto& world = cotick::core_local<arena::world>(options);
    cotick::core_local<arena::hub>(false);
    server_.spawn(serve(cotick::listen(arena_address).value(), cotick::u16_framing(),
                        [&world](cotick::connection player) { return world.greet(std::move(player)); }));
  }

 private:
  cotick::task_group server_;
};

inline const cotick::simulation_faults rough_weather{.latency = std::chrono::milliseconds{20},
                                                     .jitter = std::chrono::milliseconds{40},
                                                     .short_io = 0.05,
                                                     .reset = 0.0002,
                                                     .partition = 0.0005,
                                                     .stall = 0.001,
                                                     .shuffle = true};

/// Plays with `count` bots, and returns the sum of their records.
inline cotick::task<arena::bot_record> play_arena(std::chrono::seconds length, std::size_t count) {
  const simulated_arena game({.rooms = 1, .creatures = 50});
  std::vector<arena::bot_record> records(count);
  cotick::task_group bots;
  int number = 0;
  for (arena::bot_record& record : records) bots.spawn(arena::play(arena_address, ++number, record));
  co_await cotick::sleep_for(length);

  arena::bot_record total;
  for (const arena::bot_record& record : records) total += record;
  co_return total;
}
