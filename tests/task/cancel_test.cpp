#include <memory>

#include "support.hpp"

namespace {

task<> parked(lines& log, std::string name) {
  const auto mark = logs(log, name);
  co_await forever();
}

task<> nest(int levels, int& deepest) {
  ++deepest;
  task_group inner;
  if (levels > 0) inner.spawn(nest(levels - 1, deepest));
  co_await forever();
}

}  // namespace

TEST_CASE("cancel runs destructors, innermost first, before its caller goes on") {
  simulate([]() -> task<> {
    lines log;
    task_group group;
    group.spawn([&]() -> task<> {
      const auto outer = logs(log, "outer");
      task_group effects;
      effects.spawn(parked(log, "effect"));
      co_await parked(log, "callee");
    });
    co_await sleep_ticks(1);
    co_await group.cancel();
    CHECK(log == lines{"callee", "effect", "outer"});
    CHECK(group.empty());
  });
}

TEST_CASE("a task that is due on the same tick, or already ready, never runs once cancelled") {
  simulate([]() -> task<> {
    bool ran = false;
    event go;
    task_group killer;
    task_group victims;
    killer.spawn([&]() -> task<> {
      co_await sleep_ticks(3);
      go.set();
      victims.cancel_soon();
    });
    victims.spawn([&]() -> task<> { co_await sleep_ticks(3), ran = true; });
    victims.spawn([&]() -> task<> { co_await go.wait(), ran = true; });
    co_await sleep_ticks(5);
    CHECK(!ran);
  });
}

TEST_CASE("a task that cancels its own group stops at its next co_await, even a ready one") {
  simulate([]() -> task<> {
    lines log;
    event already_set;
    already_set.set();
    task_group group;
    for (const char* name : {"first", "second"}) {
      group.spawn([&, name]() -> task<> {
        const auto mark = logs(log, name);
        co_await sleep_ticks(1);
        group.cancel_soon();
        log.emplace_back("went on");
        co_await already_set.wait();
        log.emplace_back("never");
      });
    }
    co_await group.join();
    CHECK(log == lines{"went on", "second", "first"});
  });
}

TEST_CASE("a task may destroy its own group") {
  simulate([]() -> task<> {
    lines log;
    auto group = std::make_unique<task_group>();
    group->spawn([&]() -> task<> {
      const auto mark = logs(log, "ended");
      group.reset();
      co_await parked(log, "never started");
    });
    co_await sleep_ticks(1);
    CHECK(log == lines{"ended"});
  });
}

TEST_CASE("an effect that kicks its own session is destroyed before the session's locals") {
  const auto kick = [](task_group& sessions, lines& log, bool returns) -> task<> {
    const auto mark = logs(log, "effect");
    co_await sleep_ticks(1);
    sessions.cancel_soon();
    log.emplace_back("went on");
    if (!returns) co_await sleep_ticks(1), log.emplace_back("never");
  };
  for (const bool returns : {false, true}) {
    for (const bool on_heap : {false, true}) {
      simulate([&]() -> task<> {
        lines log;
        task_group sessions;
        sessions.spawn([&]() -> task<> {
          const auto hero = logs(log, "hero");
          task_group in_frame;
          const auto in_heap = std::make_unique<task_group>();
          (on_heap ? *in_heap : in_frame).spawn(kick(sessions, log, returns));
          co_await sleep_ticks(2);
          log.emplace_back("never");
        });
        co_await sleep_ticks(5);
        CHECK(log == lines{"went on", "effect", "hero"});
      });
    }
  }
}

TEST_CASE("a caller never resumes after its callee has cancelled them both") {
  simulate([]() -> task<> {
    bool resumed = false;
    task_group group;
    const auto kick = [&]() -> task<> { co_return group.cancel_soon(); };
    group.spawn([&]() -> task<> { co_await kick(), resumed = true; });
    co_await sleep_ticks(1);
    CHECK(!resumed);
  });
}

TEST_CASE("a room that a session made goes on after it kicks that session") {
  simulate([]() -> task<> {
    std::unique_ptr<task_group> room;
    task_group sessions;
    bool survived = false;
    sessions.spawn([&]() -> task<> {
      room = std::make_unique<task_group>();
      room->spawn([&]() -> task<> {
        co_await sessions.cancel();
        CHECK(sessions.empty());
        survived = true;
      });
      co_await forever();
    });
    co_await sleep_ticks(1);
    CHECK(survived);
    CHECK(statistics().tasks == 1);
  });
}

TEST_CASE("nothing runs between a cancel and its caller going on, and what is spawned after it lives") {
  simulate([]() -> task<> {
    lines log;
    task_group group;
    group.spawn(parked(log, "old"));
    co_await yield();
    spawn([&]() -> task<> { co_return void(log.emplace_back("bystander")); });
    auto ending = group.cancel();
    group.spawn(parked(log, "new"));
    CHECK(group.size() == 2);
    co_await ending;
    CHECK(log == lines{"old"});
    co_await yield();
    CHECK(log == lines{"old", "bystander"});
    CHECK(group.size() == 1);
  });
}

TEST_CASE("a caller that awaits the cancel of its own group does not go on") {
  simulate([]() -> task<> {
    bool went_on = false;
    task_group group;
    group.spawn([&]() -> task<> { co_await group.cancel(), went_on = true; });
    co_await group.join();
    CHECK(!went_on);
  });
}

TEST_CASE("a group that is destroyed after cancel_soon takes its tasks with it at once") {
  simulate([]() -> task<> {
    lines log;
    {
      task_group group;
      group.spawn(parked(log, "task"));
      co_await yield();
      group.cancel_soon();
      CHECK(log.empty());
    }
    CHECK(log == lines{"task"});
  });
}

TEST_CASE("what one alarm of a game clock cancels is gone before the next alarm of that tick") {
  simulate([]() -> task<> {
    bool ran = false;
    game_clock clock;
    task_group victims;
    timer kick(clock);
    kick.start(ticks{3}, [&] { victims.cancel_soon(); });
    victims.spawn([&]() -> task<> { co_await clock.sleep_ticks(3), ran = true; });
    co_await victims.join();
    CHECK(!ran);
  });
}

TEST_CASE("a destructor may spawn, cancel, or destroy the group during a cancel") {
  simulate([]() -> task<> {
    lines log;
    auto group = std::make_unique<task_group>();
    task_group& same = *group;
    same.spawn(parked(log, "oldest"));
    same.spawn([&]() -> task<> {
      const on_exit_call meddle([&] {
        same.spawn(parked(log, "never started"));
        same.cancel_soon();
        group.reset();
        spawn([&]() -> task<> { co_return void(log.emplace_back("elsewhere")); });
      });
      co_await forever();
    });
    co_await yield();
    co_await same.cancel();
    co_await yield();
    CHECK(log == lines{"oldest", "elsewhere"});
  });
}

TEST_CASE("a destructor that cancels its owner still has the owner's locals") {
  simulate([]() -> task<> {
    lines log;
    task_group sessions;
    task_group* effects = nullptr;
    sessions.spawn([&]() -> task<> {
      const auto hero = logs(log, "hero");
      task_group own;
      effects = &own;
      own.spawn([&]() -> task<> {
        const on_exit_call kick([&] { sessions.cancel_soon(), log.emplace_back("effect"); });
        co_await forever();
      });
      co_await forever();
    });
    co_await sleep_ticks(1);
    co_await effects->cancel();
    CHECK(log == lines{"effect", "hero"});
  });
}

TEST_CASE("run ends a million parked tasks") {
  int ended = 0;
  const int count = sanitized() ? 100'000 : 1'000'000;
  simulate([&]() -> task<> {
    struct counter {
      int* ended;
      ~counter() { ++*ended; }
    };
    for (int index = 0; index < count; ++index) {
      spawn([](int* total) -> task<> {
        const counter mark{total};
        co_await sleep_ticks(500);
      }(&ended));
    }
    co_await yield();
  });
  CHECK(ended == count);
}

TEST_CASE("no task resumes after the main task has returned") {
  bool resumed = false;
  simulate([&]() -> task<> {
    spawn([&]() -> task<> { co_await sleep_ticks(1), resumed = true; });
    co_await sleep_ticks(1);
  });
  CHECK(!resumed);
}

TEST_CASE("groups nest 1,000 deep, and deeper is refused with a message") {
  int deepest = 0;
  const scenario too_deep = [&]() -> task<> { co_await within(1s, nest(2000, deepest)); };
  stderr_of([&] { CHECK_THROWS_WITH(simulate(too_deep), doctest::Contains("may nest at most 1000 deep")); });
  CHECK(deepest == 1001);
}

TEST_CASE("a group made by a task of the one before, which then ends, is not nested in it") {
  simulate([]() -> task<> {
    int matches = 0;
    std::unique_ptr<task_group> current;
    const std::function<task<>()> play = [&]() -> task<> {
      if (++matches == 3000) co_return;
      destroy_soon(std::exchange(current, std::make_unique<task_group>()));
      current->spawn(play());
    };
    co_await play();
    co_await until([&] { return matches == 3000; });
  });
}

TEST_CASE("what a destructor spawns as the main task returns never starts") {
  bool started = false;
  on_real_drivers([&]() -> task<> {
    const auto lingering = finally(0, [](int) { return sleep_ticks(3); });
    spawn([&]() -> task<> {
      const on_exit_call farewell([&] { spawn([&]() -> task<> { co_return void(started = true); }); });
      co_await forever();
    });
    co_await yield();
  });
  CHECK(!started);
}
