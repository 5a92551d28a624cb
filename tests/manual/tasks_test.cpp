// The code of docs/tasks.md and docs/time.md.

#include <atomic>
#include <map>

#include "support.hpp"

namespace {

struct member {
  task_group session;
  timer countdown;
};

void kick_after(member& player, delay warning) {
  player.countdown.start(warning, [&player] { player.session.cancel_soon(); });
}

task<> ban(std::map<std::string, member>& members, std::string name) {
  co_await members.at(name).session.cancel();  // The session's destructors have run after this.
  members.erase(name);
}

struct match {
  audience players;
  task_group tasks;  // The sessions, and the referee.
};

task<> referee(std::map<std::string, match>& matches, std::string name, delay length) {
  co_await sleep_for(length);
  matches.at(name).players.send("time is up");
  destroy_soon(matches.extract(name));
}

struct profile {
  std::string name;
  int gold = 0;
};

void write_to_database(const profile& player);  // Yours. It may block.

task<> save(profile player) { co_await offload(write_to_database, moved(player)); }

task<> saving_session(connection player) {
  const auto hello = co_await within(5s, player.receive());
  if (!hello) co_return;
  const auto state = finally(profile{std::string(*hello)}, save);
  while (auto input = co_await player.receive()) player.send(std::to_string(++state->gold));
}

std::atomic<int> gold_in_database = 0;

void write_to_database(const profile& player) { gold_in_database += player.name == "knight" ? player.gold : 0; }

task<std::string> next_move(connection& player, event& game_over) {
  const auto first = co_await race(player.receive(), game_over.wait(), sleep_for(20s));
  if (first.index() != 0 || !std::get<0>(first)) co_return "pass";
  co_return std::string(*std::get<0>(first));
}

int count_due(timing_wheel& wheel) {
  struct respawn : wheel_node {
    int player = 0;
  } pending;
  wheel.add_node(pending, wheel.time() + 300);

  int due = 0;
  const std::int64_t until = wheel.time() + 1000;
  while (wheel_node* node = wheel.pop_due(until)) due += 1 + static_cast<respawn*>(node)->player;
  return due;
}

task<> attend(connection player, audience& room) {
  const auto seat = room.join(player);
  co_await forever();
}

}  // namespace

TEST_CASE("the manual's kick and ban close their players' connections") {
  on_every_driver([]() -> task<> {
    audience room;
    std::map<std::string, member> members;
    std::vector<connection> clients;
    for (const char* name : {"idler", "cheat", "bystander"}) {
      auto ends = co_await connection_pair(line_framing());
      members[name].session.spawn(attend(std::move(ends.server), room));
      clients.push_back(std::move(ends.client));
    }
    kick_after(members["idler"], ticks{2});
    const auto kicked = co_await clients[0].receive();
    co_await ban(members, "cheat");
    const auto banned = co_await clients[1].receive();
    CHECK(kicked.error() == errc::end_of_stream);
    CHECK(banned.error() == errc::end_of_stream);
    CHECK(room.size() == 1);
    kick_after(members["bystander"], 1h);
    request_stop();
  });
}

TEST_CASE("the manual's match ends itself, and its players hear why") {
  on_every_driver([]() -> task<> {
    std::map<std::string, match> matches;
    auto ends = co_await connection_pair(line_framing());
    matches["short"].tasks.spawn(attend(std::move(ends.server), matches["short"].players));
    matches["short"].tasks.spawn(referee(matches, "short", 5ms));
    matches["long"].tasks.spawn(referee(matches, "long", 1h));
    const auto last = co_await ends.client.receive();
    const auto end = co_await ends.client.receive();
    CHECK(text(last) == "time is up");
    CHECK(end.error() == errc::end_of_stream);
    CHECK(matches.size() == 1);
    request_stop();
  });
}

TEST_CASE("the manual's session saves a player who is online at the shutdown") {
  gold_in_database = 0;
  on_every_driver([]() -> task<> {
    listener door = listen(address::loopback()).value();
    spawn([where = door.local_address()]() -> task<> {
      connection player = co_await dial(where);
      for (const char* line : {"knight", "loot", "loot"}) player.send(line);
      co_await player.receive();
      co_await player.receive();
      request_stop();
      co_await forever();
    });
    co_await serve(door, line_framing(), saving_session);
  });
  CHECK(gold_in_database == 2);
}

TEST_CASE("the manual's race gives a move, or passes at the end of the game or the server") {
  on_every_driver([]() -> task<> {
    auto ends = co_await connection_pair(line_framing());
    event game_over;
    ends.client.send("e4");
    const std::string move = co_await next_move(ends.server, game_over);
    game_over.set();
    const std::string too_late = co_await next_move(ends.server, game_over);
    game_over.reset();
    request_stop();
    const std::string at_shutdown = co_await next_move(ends.server, game_over);
    CHECK(lines{move, too_late, at_shutdown} == lines{"e4", "pass", "pass"});
  });
}

TEST_CASE("the manual's wheel gives its node back") {
  timing_wheel wheel;
  CHECK(count_due(wheel) == 1);
}
