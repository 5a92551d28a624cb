#include <atomic>
#include <thread>

#include "support.hpp"

namespace {

std::atomic<int> inside;
std::atomic<int> saved;
std::atomic<int> saved_on_other_core;

struct fresh_counts {
  fresh_counts() { inside = saved = saved_on_other_core = 0; }
};

/// A local of the main task, which the sessions of its core reach through a pointer.
struct room {
  room() { here = this; }
  ~room() { CHECK(*members == 0); }
  std::unique_ptr<int> members = std::make_unique<int>();
  static inline thread_local room* here = nullptr;
};

/// After the stop it takes a moment to say goodbye, or lingers for ever if it was told to.
task<> session(connection player) {
  ++*room::here->members, ++inside;
  const on_exit_call leave([] { --*room::here->members, ++saved; });
  player.send("welcome");
  bool lingers = false;
  while (auto input = co_await player.receive()) lingers = true, player.send("ok");
  if (lingers) co_await forever();
  if (!stopping()) co_return;
  co_await sleep_for(30ms);
  const int others = co_await call_on(1 - core_index(), [] { return *room::here->members; });
  player.send(others >= 0 ? "bye" : "?");
}

task<> to_other_core(connection player) { co_await move_to(1 - core_index(), std::move(player), session); }

listener shared_door() { return listen(address::loopback(), {.sharing = port_sharing::between_cores}).value(); }

/// Connects `count` players, and keeps those that are welcomed.
task<std::vector<connection>> admitted(address where, int count) {
  std::vector<connection> players;
  for (int index = 0; index < count; ++index) {
    connection player = co_await dial(where);
    const auto greeting = co_await player.receive();
    if (greeting) players.push_back(std::move(player));
  }
  co_return players;
}

/// Plays on a thread of its own, so that its end of the connections outlasts the server's shutdown.
std::jthread audience_of(address where, int count, int lingering, std::atomic<int>& farewells) {
  return std::jthread([=, &farewells, server = this_core()] {
    const auto play = [&]() -> task<> {
      std::vector<connection> players = co_await admitted(where, count);
      for (connection& player : std::span(players).first(static_cast<std::size_t>(lingering))) {
        player.send("linger");
        co_await player.receive();
      }
      CHECK(post(server, stop_all_cores).has_value());
      for (connection& player : players) {
        const auto last = co_await player.receive();
        farewells += text(last) == "bye" ? 1 : 0;
      }
    };
    run(play(), {.slow_task_threshold = 0s});
  });
}

task<> record(int /*player*/) {
  co_await sleep_ticks(2);
  saved_on_other_core += static_cast<int>(core_index());
}

}  // namespace

TEST_CASE_FIXTURE(fresh_counts, "handlers that have moved get their grace, and end before the main task's locals") {
  for (const bool both_serve : {true, false}) {
    SUBCASE(both_serve ? "both cores serve" : "one core only waits for the stop") {
      std::atomic<int> farewells = 0;
      std::jthread players;
      on_both_cores([&]() -> task<> {
        const room home;
        if (core_index() == 1 && !both_serve) co_return co_await stop_requested();
        listener door = shared_door();
        if (core_index() == 0) players = audience_of(door.local_address(), 100, 10, farewells);
        co_await serve(door, line_framing(), to_other_core, {.grace = 700ms});
      });
      players.join();
      CHECK(saved == 100);
      CHECK(farewells == 90);
    }
  }
}

TEST_CASE_FIXTURE(fresh_counts, "so do handlers that have moved within a plain run or a simulation") {
  on_every_driver([]() -> task<> {
    const room home;
    listener door = listen(address::loopback()).value();
    spawn([where = door.local_address()]() -> task<> {
      connection player = co_await dial(where);
      player.send("linger");
      co_await player.receive();
      co_await player.receive();
      request_stop();
    });
    const auto stay = [](connection player) -> task<> { co_await move_to(0, std::move(player), session); };
    co_await serve(door, line_framing(), stay, {.grace = 50ms});
    CHECK(saved == 1);
  });
}

TEST_CASE_FIXTURE(fresh_counts, "max_connections counts a connection wherever it has moved, until it is closed") {
  on_both_cores([]() -> task<> {
    const room home;
    listener door = shared_door();
    task_group clients;
    if (core_index() == 0) {
      clients.spawn([where = door.local_address()]() -> task<> {
        const on_exit_call stop(stop_all_cores);
        std::vector<connection> players = co_await admitted(where, 100);
        CHECK(players.size() == 5);
        players.back().shutdown_output();
        co_await players.back().receive();
        const std::vector<connection> more = co_await admitted(where, 10);
        CHECK(more.size() == 1);
      });
    }
    co_await serve(door, line_framing(), to_other_core, {.max_connections = 5});
  });
}

TEST_CASE_FIXTURE(fresh_counts, "a core whose main task has returned still serves finally tasks and main tasks") {
  on_both_cores([]() -> task<> {
    if (core_index() == 1) co_return;
    const auto calls = finally(1, [](int player) -> task<> {
      co_await sleep_ticks(3);
      co_await call_on(1, record, player);
    });
    const auto posts = finally(2, [](int player) { return post(1, record, player); });
    const auto nests = finally(
        3, [](int player) { return call_on(1, [](int same) { const auto inner = finally(same, record); }, player); });
    co_await sleep_ticks(3);
    co_await call_on(1, record, 4);
  });
  CHECK(saved_on_other_core == 4);
}

TEST_CASE_FIXTURE(fresh_counts, "a core whose main task returned at once takes handlers, and gives them grace") {
  std::atomic<int> farewells = 0;
  std::jthread players;
  on_both_cores([&]() -> task<> {
    core_local<room>();
    if (core_index() == 1) co_return;
    listener door = shared_door();
    players = audience_of(door.local_address(), 20, 0, farewells);
    co_await serve(door, line_framing(), to_other_core);
  });
  players.join();
  CHECK(farewells == 20);
}

TEST_CASE("no post reaches a core after its main task has returned from a stop") {
  static thread_local bool main_is_running;
  on_both_cores([]() -> task<> {
    main_is_running = true;
    const on_exit_call note([] { main_is_running = false; });
    for (int round = 0; !stopping() || (core_index() == 0 && round < 2000); ++round) {
      static_cast<void>(post(1 - core_index(), [] { CHECK(main_is_running); }));
      if (round == 100) stop_all_cores();
      co_await yield();
    }
  });
}

TEST_CASE_FIXTURE(fresh_counts, "a kept value that moves with its connection is saved once, however the move ends") {
  on_two_cores([]() -> task<> {
    for (int round = 0; round < 60; ++round) {
      auto ends = co_await connection_pair(line_framing());
      auto state = finally(round, [](int) { ++saved; });
      const auto play = [](connection, kept<int>) -> task<> { co_await forever(); };
      co_await race(move_to(1, std::move(ends.server), play, std::move(state)), sleep_ticks(round % 3));
    }
  });
  CHECK(saved == 60);
}

TEST_CASE_FIXTURE(fresh_counts, "a core-local's member is saved through a core-local of another core") {
  struct database {
    explicit database(int /*address*/) {}
    static task<> write(int player) {
      core_local<database>();
      co_await record(player);
    }
  };
  struct guild {
    kept<int> direct = finally(1, [](int player) { return call_on(1, database::write, player); });
    kept<int> passed_on = finally(2, [](int player) {
      return call_on(1, [](int same) { return post(1, database::write, same).value(); }, player);
    });
  };
  const scenario main = []() -> task<> {
    core_index() == 0 ? void(core_local<guild>()) : void(core_local<database>(5432));
    co_return;
  };
  for (int round = 0; round < 50; ++round) run_on_cores(main, {.count = 2, .loop = {.tick = 1ms}});
  CHECK(saved_on_other_core == 100);
}

TEST_CASE_FIXTURE(fresh_counts, "a main task that is cancelled for being late still outlasts the handlers that moved") {
  std::atomic<int> farewells = 0;
  std::jthread players;
  const scenario main = [&]() -> task<> {
    const room home;
    listener door = shared_door();
    if (core_index() == 0) players = audience_of(door.local_address(), 10, 10, farewells);
    co_await serve(door, line_framing(), to_other_core, {.grace = 1h});
  };
  const core_options hasty{.count = 2, .loop = {.shutdown_timeout = 50ms}};
  CHECK_THROWS_WITH(run_on_cores(main, hasty), doctest::Contains("did not return"));
  players.join();
  CHECK(saved == 10);
}

TEST_CASE("run_on_cores lists what each core abandoned") {
  const scenario main = []() -> task<> {
    const auto state = finally(0, [](int) { return forever(); });
    co_return;
  };
  const core_options hasty{.count = 2, .loop = {.finish_timeout = 50ms}};
  log_of([&] {
    CHECK_THROWS_WITH_AS(run_on_cores(main, hasty), doctest::Contains("core 0: the shutdown abandoned"),
                         abandoned_work);
    CHECK_THROWS_WITH_AS(run_on_cores(main, hasty), doctest::Contains("core 1: the shutdown abandoned"),
                         abandoned_work);
  });
}

TEST_CASE("coroutines that are posted faster than they end are bounded, and posting resumes as they do") {
  static std::atomic<bool> released;
  released = false;
  const auto slow = []() -> task<> {
    while (!released) co_await sleep_ticks(1);
  };
  on_two_cores(
      [&]() -> task<> {
        for (int round = 0; round < 500; ++round) {
          while (post(1, slow)) continue;
          co_await call_on(1, [] {});
        }
        const loop_statistics there = co_await call_on(1, statistics);
        CHECK(there.tasks >= 100);
        CHECK(there.tasks <= 100 + 2 * 16 + 1);
        CHECK(post(1, slow).error() == errc::queue_full);
        released = true;
        co_await until([&] { return post(1, slow).has_value(); });
      },
      {.queue_capacity = 16, .most_posted_tasks = 100});
}
