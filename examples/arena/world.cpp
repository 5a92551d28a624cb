#include "arena/world.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "arena/chat_quota.hpp"
#include "arena/hub.hpp"
#include "arena/protocol.hpp"
#include "common/plain_text.hpp"

using namespace cotick;
using namespace std::chrono_literals;

namespace arena {
namespace {

constexpr auto login_deadline = 5s;
constexpr auto heartbeat_period = 5s;
constexpr auto idle_limit = 15s;
constexpr auto chat_pause = 500ms;
constexpr std::size_t longest_message = 1024;
constexpr std::size_t longest_name = 64;
constexpr int players_per_room = 20;

int cores() { return static_cast<int>(core_count()); }

void tell(connection& player, std::string_view kind, std::string_view text) {
  player.send(fmt::format("{}\t{}", kind, text), message_kind::text);
}

void chat(std::string line, connection& player, timer& cooldown) {
  if (cooldown.pending()) return tell(player, "refused", "one message every half second, please");
  cooldown.start(chat_pause, [] {});
  if (!core_local<chat_quota>().try_take(player.peer_address(), line.size()))
    return tell(player, "refused", "the chat is busy");
  hub::submit_chat(std::move(line));
}

void obey(fields input, connection& player, hero& self, room& home, timer& chat_cooldown) {
  const std::string_view command = input.next();
  if (command == "move") {
    self.heading = {std::clamp(input.next_number(), -1, 1), std::clamp(input.next_number(), -1, 1)};
  } else if (command == "mark") {
    tell(player, "mark", input.next());
  } else if (command == "whoami") {
    tell(player, "you", player.peer_address().to_string());
  } else if (command == "say") {
    chat(fmt::format("chat\t{}\t{}", self.name, plain_text(input.next())), player, chat_cooldown);
  } else if (command == "pause") {
    home.pause();
  } else if (command == "resume") {
    home.resume();
  } else if (command != "pong") {
    tell(player, "refused", "unknown command");
  }
}

task<> session(connection player, std::string name, room& home) {
  if (home.full()) co_return tell(player, "bye", "the room is full");
  hero self(home, player, std::move(name));
  timer chat_cooldown;
  timer heartbeat;
  heartbeat.start_repeating(heartbeat_period, [&player] { player.send("ping", message_kind::text); });

  for (;;) {
    const auto input = co_await within(idle_limit, player.receive());
    if (!input) co_return tell(player, "bye", input.error() == errc::timed_out ? "idle" : input.error().message());
    if (input->size() > longest_message) co_return tell(player, "bye", "message too long");
    obey(fields(*input), player, self, home, chat_cooldown);
  }
}

}  // namespace

world::world(world_options options) : options_(options) {
  for (int number = static_cast<int>(core_index()); number < options.rooms; number += cores()) {
    rooms_.emplace_back(number, (options.creatures + number) / options.rooms);
  }
}

task<> world::greet(connection player) {
  const auto hello = co_await within(login_deadline, player.receive());
  if (!hello) co_return tell(player, "bye", "no join: " + hello.error().message());

  fields input(*hello);
  const bool joins = input.next() == "join";
  const std::string name = plain_text(input.next());
  const int number = input.next_number(players_greeted_++ / players_per_room % options_.rooms);
  if (!joins || name.empty() || name.size() > longest_name)
    co_return tell(player, "bye", "join with a name of 1 to 64 bytes");
  if (number < 0 || number >= options_.rooms) co_return tell(player, "bye", "there is no such room");
  co_await move_to(number % cores(), std::move(player), admit, name, number);
}

void world::admit(connection player, std::string name, int room_number) {
  world& here = core_local<world>();
  room& home = here.rooms_[static_cast<std::size_t>(room_number / cores())];
  here.sessions_.spawn(session(std::move(player), std::move(name), home));
}

void world::tell_everyone(std::string_view message) {
  for (room& each : rooms_) each.tell(message);
}

}  // namespace arena
