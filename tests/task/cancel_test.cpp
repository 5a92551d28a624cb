#include <memory>

#include "support.hpp"

namespace {

on_exit_call logs(lines& log, std::string entry) {
  return on_exit_call([&log, entry = std::move(entry)] { log.push_back(entry); });
}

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

TEST_CASE("cancel runs destructors, innermost first, before it returns") {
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
    group.cancel();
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
      victims.cancel();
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
        group.cancel();
        log.emplace_back("went on");
        co_await already_set.wait();
        log.emplace_back("never");
      });
    }
    co_await group.join();
    CHECK(log == lines{"second", "went on", "first"});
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
    sessions.cancel();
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
    const auto kick = [&]() -> task<> { co_return group.cancel(); };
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
        sessions.cancel();
        co_await yield();
        survived = true;
      });
      co_await forever();
    });
    co_await sleep_ticks(1);
    CHECK(survived);
    CHECK(statistics().tasks == 1);
  });
}

TEST_CASE("a group on the heap can be given to another task, or to none") {
  simulate([]() -> task<> {
    lines log;
    task_group sessions;
    const auto session = [&](std::unique_ptr<task_group> effects) -> task<> {
      const auto hero = logs(log, "hero");
      effects->belong_to_this_task();
      effects->spawn([&]() -> task<> { co_return sessions.cancel(), void(log.emplace_back("effect")); });
      co_await forever();
    };
    sessions.spawn(session(std::make_unique<task_group>()));
    co_await sleep_ticks(1);

    std::unique_ptr<task_group> room;
    sessions.spawn([&]() -> task<> {
      const auto founder = logs(log, "founder");
      room = std::make_unique<task_group>();
      room->belong_to_no_task();
      room->spawn([&]() -> task<> { co_return sessions.cancel(), void(log.emplace_back("room")); });
      co_await forever();
    });
    co_await sleep_ticks(1);
    CHECK(log == lines{"effect", "hero", "founder", "room"});
  });
}

TEST_CASE("a task that frees its group by cancelling an owner that the group does not know is named") {
  for (const bool told : {false, true}) {
    const std::string errors = stderr_of([&] {
      simulate([&]() -> task<> {
        task_group sessions;
        const auto kick = [](task_group& kicked) -> task<> { co_return kicked.cancel(); };
        const auto session = [&](std::unique_ptr<task_group> effects) -> task<> {
          if (told) effects->belong_to_this_task();
          effects->spawn(kick(sessions));
          co_await forever();
        };
        sessions.spawn(session(std::make_unique<task_group>()));
        co_await sessions.join();
      });
    });
    CHECK(contains(errors, "call belong_to_this_task") == !told);
  }
}

TEST_CASE("a task that owns the group that it runs in can cancel others") {
  simulate([]() -> task<> {
    const auto actor = std::make_unique<task_group>();
    actor->spawn([&]() -> task<> {
      actor->belong_to_this_task();
      task_group helpers;
      helpers.spawn([]() -> task<> {
        const auto on_heap = std::make_unique<task_group>();
        on_heap->spawn(forever());
        co_await forever();
      });
      co_await sleep_ticks(1);
      helpers.cancel();
    });
    co_await actor->join();
    CHECK(statistics().tasks == 1);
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
        same.cancel();
        group.reset();
        spawn([&]() -> task<> { co_return void(log.emplace_back("elsewhere")); });
      });
      co_await forever();
    });
    co_await yield();
    same.cancel();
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
        const on_exit_call kick([&] { sessions.cancel(), log.emplace_back("effect"); });
        co_await forever();
      });
      co_await forever();
    });
    co_await sleep_ticks(1);
    effects->cancel();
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
  const std::string printed =
      stderr_of([&] { simulate([&]() -> task<> { co_await within(1s, nest(2000, deepest)); }); });
  CHECK(deepest == 1001);
  CHECK(contains(printed, "task groups may nest at most 1000 deep"));
}
