#pragma once

#include <deque>
#include <string>

#include "arena/room.hpp"

namespace arena {

struct world_options {
  int rooms = 4;
  int creatures = 2000;  ///< In all the rooms together.
};

/// A core-local: the rooms of one core, and the sessions of their players. Room n lives on core n modulo the number
/// of cores.
class world {
 public:
  explicit world(world_options options);

  /// Waits for a new player to join, then moves them to the core that has their room.
  cotick::task<> greet(cotick::connection player);

  void tell_everyone(std::string_view message);
  std::size_t player_count() const { return sessions_.size(); }

 private:
  static void admit(cotick::connection player, std::string name, int room_number);

  world_options options_;
  int players_greeted_ = 0;
  std::deque<room> rooms_;
  cotick::task_group sessions_;
};

}  // namespace arena
