#pragma once

// The README's handler, which several pages of the manual build on.

#include "support.hpp"

namespace manual {

struct unit {
  explicit unit(std::string_view given_name) : name(given_name) {}
  std::string name;
  int health = 100;
};

struct room {
  ~room() { CHECK(audience.size() == 0); }
  void apply(unit& hero, std::string_view input) { audience.send(hero.name + " " + std::string(input)); }
  cotick::audience audience;
};

inline task<> poison(unit& victim) {
  for (int dose = 0; dose < 5; ++dose) {
    co_await sleep_ticks(100);
    victim.health -= 3;
  }
}

// clang-format off
inline
task<> session(connection player, room& home) {
  auto hello = co_await within(5s, player.receive());
  if (!hello) co_return;

  unit hero{*hello};
  auto seat = home.audience.join(player);  // leaves when the session ends
  task_group effects;                      // so do the hero's effects
  effects.spawn(poison(hero));

  while (auto input = co_await within(30s, player.receive())) home.apply(hero, *input);
}
// clang-format on

/// Joins as a knight, and returns what the room says about a wave.
inline task<std::string> wave(connection& player) {
  player.send("knight");
  player.send("waves");
  const auto heard = co_await player.receive();
  co_return text(heard);
}

}  // namespace manual
