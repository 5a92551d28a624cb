#include "arena/room.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "arena/hub.hpp"
#include "arena/protocol.hpp"

using namespace cotick;
using namespace std::chrono_literals;

namespace arena {
namespace {

constexpr std::size_t most_above_ground = 24;
constexpr int reach = 28;
constexpr int walking_pace = 10;
constexpr auto haste_length = 3s;
constexpr auto respawn_delay = 3s;
constexpr auto longest_pause = 10s;

point stepped(point from, point heading, int pace) {
  return {std::clamp(from.x + heading.x * pace, 0, field_width),
          std::clamp(from.y + heading.y * pace, 0, field_height)};
}

std::string introduction(const hero& player) { return fmt::format("name\t{}\t{}", player.id, player.name); }

}  // namespace

hero::hero(room& where, connection& player, std::string chosen_name)
    : id(++where.last_hero_id_),
      name(std::move(chosen_name)),
      home_(where),
      place_(where.random_place()),
      seat_(where.players_.join(player)),
      haste_(where.clock_),
      respawn_(where.clock_) {
  player.send(fmt::format("welcome\t{}\t{}", id, home_.number), message_kind::text);
  for (const hero* other : home_.heroes_) player.send(introduction(*other), message_kind::text);
  home_.heroes_.push_back(this);
}

hero::~hero() { std::erase(home_.heroes_, this); }

void hero::advance() { place_ = stepped(place_, heading, haste_.pending() ? 2 * walking_pace : walking_pace); }

void hero::catch_prey() {
  hub::submit_score(name, ++score_);
  haste_.start(haste_length, [] {});  // Starting it again refreshes the buff.
}

void hero::die() {
  score_ = 0;
  haste_.cancel();
  respawn_.start(respawn_delay, [this] { place_ = home_.random_place(); });
}

room::room(int room_number, int creatures) : number(room_number), dice_(static_cast<unsigned>(room_number) + 1) {
  tasks_.spawn(run_frames());
  for (int id = 0; id < creatures; ++id) tasks_.spawn(live(id));
}

point room::random_place() { return {random_below(field_width), random_below(field_height)}; }

void room::pause() {
  if (clock_.paused()) return;
  clock_.pause();
  pause_limit_.start(longest_pause, [this] { resume(); });
}

void room::resume() {
  pause_limit_.cancel();
  clock_.resume();
}

/// A creature's whole life. It sleeps underground, and comes up when there is space.
task<> room::live(int id) {
  for (;;) {
    co_await clock_.sleep_ticks(1 + random_below(200));
    if (above_ground_.size() >= most_above_ground || heroes_.empty()) continue;
    creature self{.id = id, .place = random_place(), .hostile = random_below(4) == 0};
    above_ground_.push_back(&self);
    co_await roam(self);
    std::erase(above_ground_, &self);
  }
}

task<> room::roam(creature& self) {
  point heading;
  for (int step = 60 + random_below(60); step > 0 && !self.caught; --step) {
    if (step % 10 == 0) heading = {random_below(3) - 1, random_below(3) - 1};
    self.place = stepped(self.place, heading, walking_pace);
    co_await clock_.sleep_ticks(10);
  }
}

/// Frames follow the loop and not the room's clock, so that players see a paused room.
task<> room::run_frames() {
  ticker frames(frame_period);
  for (;;) {
    const auto frame = co_await frames.next();
    for (hero* player : heroes_) {
      // Not at the join, so that someone who joins and leaves without end costs the others nothing.
      if (!std::exchange(player->introduced_, true)) tell(introduction(*player));
      if (clock_.paused() || player->respawn_.pending()) continue;
      player->advance();
      collide(*player);
    }
    if (!heroes_.empty()) send_snapshot(frame.number);
  }
}

void room::collide(hero& player) {
  for (creature* other : above_ground_) {
    const bool touching =
        std::abs(other->place.x - player.place_.x) < reach && std::abs(other->place.y - player.place_.y) < reach;
    if (!touching || other->caught) continue;
    if (other->hostile) return player.die();
    other->caught = true;
    player.catch_prey();
  }
}

void room::send_snapshot(std::int64_t frame) {
  fmt::memory_buffer text;
  const auto out = fmt::appender(text);
  fmt::format_to(out, FMT_COMPILE("state\t{}\t{}"), frame, int{clock_.paused()});
  for (const hero* each : heroes_) {
    const int flags = (each->haste_.pending() ? 1 : 0) | (each->respawn_.pending() ? 2 : 0);
    fmt::format_to(out, FMT_COMPILE("\t{} {} {} {} {}"), each->id, each->place_.x, each->place_.y, each->score_, flags);
  }
  text.push_back('\t');
  for (const creature* each : above_ground_) {
    fmt::format_to(out, FMT_COMPILE("\t{} {} {} {}"), each->id, each->place.x, each->place.y, int{each->hostile});
  }
  players_.send_latest({text.data(), text.size()}, message_kind::text);
}

}  // namespace arena
