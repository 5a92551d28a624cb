#pragma once

#include <random>
#include <string>
#include <vector>

#include <cotick/cotick.hpp>

namespace arena {

struct point {
  int x = 0;
  int y = 0;
};

class room;

/// A player's figure. It is in its room for as long as it exists.
class hero {
 public:
  hero(room& where, cotick::connection& player, std::string chosen_name);
  hero(const hero&) = delete;
  hero& operator=(const hero&) = delete;
  ~hero();

  const int id;
  const std::string name;
  point heading;

 private:
  friend room;

  void advance();
  void catch_prey();
  void die();

  room& home_;
  point place_;
  int score_ = 0;
  bool introduced_ = false;
  cotick::audience::seat seat_;
  cotick::timer haste_;    // Pending while the buff lasts.
  cotick::timer respawn_;  // Pending while dead.
};

/// One field with its players and creatures. Prey scores and gives haste; hunters kill.
class room {
 public:
  static constexpr std::size_t most_players = 200;

  room(int room_number, int creatures);

  bool full() const { return heroes_.size() >= most_players; }
  void tell(std::string_view message) { players_.send(message, cotick::message_kind::text); }
  void pause();
  void resume();

  const int number;

 private:
  friend hero;

  struct creature {
    int id;
    point place;
    bool hostile;
    bool caught = false;
  };

  int random_below(int bound) { return static_cast<int>(dice_() % static_cast<unsigned>(bound)); }
  point random_place();

  cotick::task<> live(int id);
  cotick::task<> roam(creature& self);
  cotick::task<> run_frames();
  void collide(hero& player);
  void send_snapshot(std::int64_t frame);

  std::minstd_rand dice_;
  int last_hero_id_ = 0;
  cotick::game_clock clock_;
  cotick::timer pause_limit_;
  cotick::audience players_;
  std::vector<hero*> heroes_;
  std::vector<creature*> above_ground_;
  cotick::task_group tasks_;
};

}  // namespace arena
