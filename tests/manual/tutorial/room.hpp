#pragma once

#include <string>

#include <cotick/cotick.hpp>

using namespace cotick;
using namespace std::chrono_literals;

struct room {
  audience players;
  int boss_health = 100;
};

inline task<> regenerate(room& home) {
  for (ticker seconds(1s);;) {
    co_await seconds.next();
    if (home.boss_health == 100) continue;
    home.players.send("the boss heals to " + std::to_string(++home.boss_health));
  }
}

inline task<> session(connection player, room& home) {
  const auto hello = co_await within(5s, player.receive());
  if (!hello) co_return;
  const std::string name(*hello);

  const auto seat = home.players.join(player);
  home.players.send(name + " joined");

  while (auto input = co_await within(30s, player.receive())) {
    if (*input != "attack") continue;
    home.boss_health -= 10;
    home.players.send(name + " hits the boss down to " + std::to_string(home.boss_health));
  }
  home.players.send_except(player, name + " left");
}

inline task<> room_server(address where) {
  listener door = listen(where).value_or_throw("cannot listen on " + where.to_string());
  room home;
  task_group upkeep;  // After `home`, so that its tasks end first.
  upkeep.spawn(regenerate(home));
  co_await serve(door, line_framing(), [&home](connection player) { return session(std::move(player), home); });
}
