// The ways in which game code ends its own tasks. The tasks write to what their owners hold, so AddressSanitizer
// judges these too.

#include <map>
#include <memory>
#include <random>

#include "support.hpp"
#include "task/ownership.hpp"

namespace {

/// Its destructor shows whether the task that owns it has ended.
struct player {
  explicit player(lines& events) : log(events) {}
  ~player() { log.push_back("health " + std::to_string(health)); }

  lines& log;
  int health = 100;
  task_group effects;
};

struct room {
  int members = 0;
  task_group tasks;
};
using room_map = std::map<int, std::unique_ptr<room>>;

on_exit_call counted_in(int& members) {
  ++members;
  return on_exit_call([&members] { --members; });
}

task<> member(int& members) {
  const auto seat = counted_in(members);
  co_await forever();
}

task<> lethal(int& health, std::function<void()> kick) {
  co_await sleep_ticks(1);
  kick();
  health = 0;
}

task<> poisoned(player& hero, std::function<void()> kick) {
  hero.effects.spawn(lethal(hero.health, std::move(kick)));
  co_await forever();
}

task<> local_session(lines& log, std::function<void()> kick) {
  player hero(log);
  co_await poisoned(hero, std::move(kick));
}

task<> handed_session(std::unique_ptr<player> hero, std::function<void()> kick) {
  co_await poisoned(*hero, std::move(kick));
}

task<std::unique_ptr<player>> load(lines& log) { co_return std::make_unique<player>(log); }

task<> gathered_session(lines& log, std::function<void()> kick) {
  auto loaded = co_await all(load(log), sleep_ticks(1));
  co_await poisoned(*std::get<0>(loaded), std::move(kick));
}

task<> timer_session(lines& log, std::function<void()> kick) {
  player hero(log);
  timer idle;
  idle.start(ticks{1}, [&] { kick(), hero.health = 0; });
  co_await forever();
}

room_map one_room() {
  room_map rooms;
  rooms[1] = std::make_unique<room>();
  return rooms;
}

}  // namespace

TEST_CASE("an effect or a timer that kicks its own session finishes its step first, however the player was made") {
  on_every_driver([]() -> task<> {
    lines log;
    task_group sessions;
    const std::function<void()> kick = [&] { sessions.cancel_soon(); };
    for (int shape = 0; shape < 4; ++shape) {
      if (shape == 0) sessions.spawn(local_session(log, kick));
      if (shape == 1) sessions.spawn(handed_session(std::make_unique<player>(log), kick));
      if (shape == 2) sessions.spawn(gathered_session(log, kick));
      if (shape == 3) sessions.spawn(timer_session(log, kick));
      co_await sessions.join();
    }
    CHECK(log == lines(4, "health 0"));
  });
}

TEST_CASE("what the tasks used can be freed after an awaited cancel") {
  on_every_driver([]() -> task<> {
    auto members = std::make_unique<int>();
    task_group effects;
    effects.spawn(member(*members));
    co_await sleep_ticks(1);
    co_await effects.cancel();
    CHECK(*members == 0);
    members.reset();
    co_await sleep_ticks(1);
  });
}

TEST_CASE("a room can be erased from outside, by a task that it spawned, or by destroy_soon from within") {
  on_every_driver([]() -> task<> {
    for (int shape = 0; shape < 3; ++shape) {
      lines log;
      room_map rooms = one_room();
      room& home = *rooms[1];
      home.tasks.spawn(member(home.members));
      home.tasks.spawn([&]() -> task<> {
        const on_exit_call last([&] { log.push_back(std::to_string(home.members) + " left"); });
        const auto seat = counted_in(home.members);
        if (shape == 1) spawn([](room_map::node_type) -> task<> { co_return; }(rooms.extract(1)));
        if (shape == 2) destroy_soon(rooms.extract(1));
        log.push_back(std::to_string(home.members) + " in");
        co_await forever();
      });
      co_await until([&] { return !log.empty(); });
      if (shape == 0) rooms.erase(1);
      co_await yield();
      CHECK(log == lines{"2 in", "1 left"});
    }
  });
}

TEST_CASE("an effect ends the room or the entry that holds its session with destroy_soon") {
  on_every_driver([]() -> task<> {
    lines log;
    room_map rooms = one_room();
    rooms[1]->tasks.spawn(local_session(log, [&] { destroy_soon(rooms.extract(1)); }));
    std::map<int, task_group> by_id;
    by_id[1].spawn(local_session(log, [&] { destroy_soon(by_id.extract(1)); }));
    co_await until([&] { return log.size() == 2; });
    CHECK(log == lines(2, "health 0"));
  });
}

TEST_CASE("an effect that destroys them at once stops the program, with a message that names destroy_soon") {
  const auto check = [](const scenario& misuse) { check_stops_with("destroy_soon", [&] { simulate(misuse); }); };
  check([]() -> task<> {
    lines log;
    room_map rooms = one_room();
    rooms[1]->tasks.spawn(local_session(log, [&] { rooms.erase(1); }));
    co_await sleep_ticks(5);
  });
  check([]() -> task<> {
    lines log;
    std::map<int, task_group> by_id;
    by_id[1].spawn(local_session(log, [&] { by_id.erase(1); }));
    co_await sleep_ticks(5);
  });
  check([]() -> task<> {
    std::map<int, task_group> by_id;
    by_id[1].spawn([&]() -> task<> {
      task_group effects;
      effects.spawn([&]() -> task<> {
        const on_exit_call from_a_destructor([&] { by_id.erase(1); });
        co_await forever();
      });
      co_await yield();
      co_await effects.cancel();
    });
    co_await sleep_ticks(5);
  });
}

TEST_CASE("the last member to leave may erase the room from a destructor") {
  simulate([]() -> task<> {
    for (const bool cancelled : {false, true}) {
      room_map rooms = one_room();
      rooms[1]->tasks.spawn([&]() -> task<> {
        const on_exit_call leave([&] { rooms.erase(1); });
        co_await sleep_ticks(2);
      });
      co_await sleep_ticks(1);
      if (cancelled) co_await rooms[1]->tasks.cancel();
      co_await sleep_ticks(2);
      CHECK(rooms.empty());
    }
  });
}

TEST_CASE("a core_local outlasts a free task that uses it") {
  static int members_at_the_end = -1;
  struct lobby {
    ~lobby() { members_at_the_end = members; }
    int members = 0;
  };
  on_every_driver([]() -> task<> {
    spawn(member(core_local<lobby>().members));
    co_await sleep_ticks(1);
    CHECK(core_local<lobby>().members == 1);
  });
  CHECK(members_at_the_end == 0);
}

TEST_CASE("under random ownership every task ends once, and every finally runs once") {
  int tasks = 0;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 dice(seed);
    ownership family([&](std::uint64_t bound) { return dice() % bound; });
    simulation(seed, {.shuffle = seed % 2 == 0}).run(family.run());
    tasks += family.check();
  }
  CHECK(tasks > 10'000);
}

TEST_CASE("a room may be kept alive by nothing but a branch of its own task") {
  std::weak_ptr<room> watched;
  simulate([&]() -> task<> {
    const auto hold = [](std::shared_ptr<room>) -> task<> { co_await forever(); };
    const auto play = [](task<> holding) -> task<> { co_await race(std::move(holding), forever()); };
    const auto home = std::make_shared<room>();
    watched = home;
    home->tasks.spawn(play(hold(home)));
    co_await yield();
  });
  CHECK(watched.expired());
}
