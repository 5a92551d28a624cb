#include <csignal>
#include <thread>

#include "support.hpp"

namespace {

lines events;

task<> save(std::string name) {
  co_await sleep_ticks(3);
  events.push_back(std::move(name));
}

task<> hang(int /*player*/) { co_await forever(); }

/// One connection, worked by a task of its own, on which a write takes 250 ms.
class database {
 public:
  database() { workers_.spawn(work()); }

  static task<> write(int player) {
    const auto done = std::make_shared<event>();
    co_await core_local<database>().queue_.send(done);
    co_await done->wait();
    events.push_back(std::to_string(player));
  }

 private:
  task<> work() {
    while (auto done = co_await queue_.receive()) {
      co_await sleep_for(250ms);
      (*done)->set();
    }
  }

  channel<std::shared_ptr<event>> queue_{8};
  task_group workers_;
};

task<> players_online(int count) {
  core_local<database>();
  for (int player = 0; player < count; ++player) {
    spawn([player]() -> task<> {
      const auto state = finally(player, database::write);
      co_await forever();
    });
  }
  co_await yield();
}

template <int Number>
struct numbered {
  explicit numbered(std::string given) : name(std::move(given)) {}
  ~numbered() { events.push_back(name); }
  std::string name;
};

struct fresh_events {
  fresh_events() { events.clear(); }
};

}  // namespace

TEST_CASE_FIXTURE(fresh_events,
                  "finally runs once, whether its task returns, throws, is kicked or is left at the end") {
  on_every_driver([]() -> task<> {
    set_error_hook([](const std::exception_ptr&) {});
    const auto session = [](std::string fate) -> task<> {
      const auto state = finally(std::string(), save);
      state->append(fate);
      if (fate == "throws") throw std::runtime_error("boom");
      if (fate != "returns") co_await forever();
    };
    task_group kicked;
    spawn(session("returns"));
    spawn(session("throws"));
    kicked.spawn(session("kicked"));
    spawn(session("left"));
    co_await yield();
    co_await kicked.cancel();
  });
  CHECK(events == lines{"returns", "throws", "kicked", "left"});
}

TEST_CASE_FIXTURE(fresh_events, "a kept value can be moved, and one that is replaced is saved then") {
  simulate([]() -> task<> {
    kept<std::string> first = finally(std::string("first"), save);
    const std::string* const place = &*first;
    kept<std::string> owner = std::move(first);
    CHECK(&*owner == place);
    owner = finally(std::string("second"), save);
    co_await sleep_ticks(5);
    CHECK(events == lines{"first"});
  });
  CHECK(events == lines{"first", "second"});
}

TEST_CASE_FIXTURE(fresh_events, "the function of a finally may use groups, races, offload and another finally") {
  on_every_driver([]() -> task<> {
    const auto state = finally(0, [](int&) -> task<> {
      const auto inner = finally(std::string("inner"), save);
      task_group helpers;
      helpers.spawn(save("helper"));
      co_await race(helpers.join(), forever());
      events.push_back(co_await offload([] { return std::string("offloaded"); }));
    });
    {
      const auto early = finally(std::string("early"), save);
    }
    co_await yield();
  });
  CHECK(events == lines{"early", "helper", "offloaded", "inner"});
}

TEST_CASE("an exception or an error from a finally goes to the error hook") {
  int errors = 0;
  simulate([&]() -> task<> {
    set_error_hook([&](const std::exception_ptr&) { ++errors; });
    const auto throws = finally(0, [](int) { throw std::runtime_error("boom"); });
    const auto fails = finally(0, [](int) -> task<result<>> { co_return errc::closed; });
    const auto succeeds = finally(0, [](int) { return result<>{}; });
    co_return;
  });
  CHECK(errors == 2);
}

TEST_CASE_FIXTURE(fresh_events, "saves through a slow database go on past shutdown_timeout") {
  simulate([] { return players_online(80); });
  CHECK(events.size() == 80);
}

TEST_CASE_FIXTURE(fresh_events, "at finish_timeout run throws, and lists the saves that are left") {
  const auto logged = log_of([] {
    CHECK_THROWS_WITH_AS(simulate([] { return players_online(200); }), doctest::Contains("91 x task "), abandoned_work);
  });
  CHECK(events.size() == 100);
  CHECK(contains(logged.at(0).text, "database::write (spawned at finally_test.cpp:"));
}

TEST_CASE("the limit runs from the stop, and holds when the main task ignores it or throws") {
  std::int64_t ended_on = 0;
  for (const bool throws : {false, true}) {
    const scenario main = [&]() -> task<> {
      const auto state = finally(vouch(&ended_on), [](std::int64_t* tick) -> task<> {
        const on_exit_call note([tick] { *tick = now(); });
        co_await forever();
      });
      co_await sleep_ticks(100);
      request_stop();
      co_await sleep_ticks(throws ? 200 : timing_wheel::never);
      throw std::runtime_error("boom");
    };
    const auto logged =
        log_of([&] { CHECK_THROWS_WITH(simulate(main), doctest::Contains(throws ? "boom" : "abandoned")); });
    CHECK(ended_on == 2600);
    CHECK(contains(logged.at(0).text, "abandoned work at its time limit: 1 x "));
  }
}

TEST_CASE("a second signal cuts the wait short") {
  const scenario main = []() -> task<> {
    const auto state = finally(0, [](int player) -> task<> {
      co_await sleep_for(200ms);
      static_cast<void>(raise(SIGINT));
      co_await hang(player);
    });
    static_cast<void>(raise(SIGTERM));
    co_await stop_requested();
  };
  for_real_drivers({.stop_on_signals = true, .finish_timeout = 1h}, [&](loop_options options, std::string_view) {
    log_of([&] { CHECK_THROWS_WITH(run(main(), options), doctest::Contains("at a second signal: 1 x")); });
  });
}

TEST_CASE_FIXTURE(fresh_events, "core-locals are made once, and destroyed after all tasks, newest first") {
  on_every_driver([]() -> task<> {
    CHECK_THROWS_WITH(core_local<numbered<1>>(), doctest::Contains("needs arguments"));
    core_local<numbered<1>>("older");
    core_local<numbered<2>>("newer");
    CHECK(&core_local<numbered<1>>("ignored") == &core_local<numbered<1>>());
    const auto state = finally(0, [](int) { return save("saved with " + core_local<numbered<2>>().name); });
    spawn([]() -> task<> {
      const auto mark = logs(events, "task");
      co_await forever();
    });
    co_await yield();
  });
  CHECK(events == lines{"task", "saved with newer", "newer", "older"});
}

TEST_CASE_FIXTURE(fresh_events, "a finally in a core-local's task or member runs, and a background group serves it") {
  struct store {
    store() { workers.spawn(work()); }
    task<> work() {
      while (auto name = co_await queue.receive()) events.push_back(*name);
    }
    static task<> write(std::string name) {
      co_await core_local<store>().queue.send(name);
      co_await sleep_ticks(1);
    }
    channel<std::string> queue{1};
    background_group workers;
  };
  struct world {
    world() { tasks.spawn(tick()); }
    static task<> tick() {
      const auto state = finally(std::string("task"), store::write);
      for (;;) {
        co_await offload([] {});
        co_await sleep_ticks(1);
      }
    }
    kept<std::string> state = finally(std::string("member"), store::write);
    task_group tasks;
  };
  on_every_driver([]() -> task<> {
    core_local<store>();
    core_local<world>();
    co_await sleep_ticks(2);
  });
  CHECK(events == lines{"task", "member"});
}

TEST_CASE_FIXTURE(fresh_events, "a core-local's member is saved once, while it and all newer core-locals still exist") {
  struct guild {
    kept<std::string> treasury = finally(std::string("gold"), [](std::string name) -> task<> {
      co_await sleep_ticks(1);
      events.push_back(name + " of " + core_local<guild>().motto + " in " + core_local<numbered<1>>().name);
    });
    std::string motto = "the guild";
  };
  on_every_driver([]() -> task<> {
    core_local<guild>();
    core_local<numbered<1>>("the database");
    co_return;
  });
  CHECK(events == lines{"gold of the guild in the database", "the database"});
}

TEST_CASE("a core-local's task that never stops starting saves does not hold up the shutdown") {
  static int balance;
  balance = 0;
  struct league {
    league() { spawn(play()); }
    static task<> play() {
      for (;;) {
        const auto round = finally(++balance, [](int) -> task<> {
          co_await sleep_ticks(5);
          --balance;
        });
        co_await sleep_ticks(3);
      }
    }
  };
  on_every_driver([]() -> task<> {
    core_local<league>();
    co_await sleep_ticks(20);
  });
  CHECK(balance == 0);
}

TEST_CASE("a core-local that needs itself is refused by name") {
  struct selfish {
    selfish() { core_local<selfish>(); }
  };
  simulate([]() -> task<> {
    CHECK_THROWS_WITH(core_local<selfish>(), doctest::Contains("from its own constructor"));
    co_return;
  });
}

TEST_CASE("a save takes its lock before the same player's next login can, however the old one is cancelled") {
  struct store {
    mutex lock;
    int gold = 0;
  };
  simulate([]() -> task<> {
    const auto login = []() -> task<> {
      auto guard = co_await core_local<store>().lock.lock();
      const auto gold = finally(core_local<store>().gold + 100, [](int amount) -> task<> {
        const auto writing = co_await core_local<store>().lock.lock();
        co_await sleep_ticks(2);
        core_local<store>().gold = amount;
      });
      guard.release();
      co_await forever();
    };
    task_group link;
    for (int round = 0; round < 3; ++round) {
      link.cancel_soon();
      link.spawn(login());
      co_await sleep_ticks(5);
    }
    co_await link.cancel();
    const auto reading = co_await core_local<store>().lock.lock();
    CHECK(core_local<store>().gold == 300);
  });
}

TEST_CASE_FIXTURE(fresh_events, "what a finally spawns, and a kept value in a post that is never run, are saved too") {
  struct profile {
    task<> store() const { return save(name); }
    std::string name;
  };
  on_every_driver([]() -> task<> {
    const auto spawns = finally(0, [](int) { spawn(save("spawned")); });
    CHECK(post(0, [](kept<profile>) {}, finally(profile{"posted"}, &profile::store)).has_value());
    co_return;
  });
  CHECK(events == lines{"spawned", "posted"});
}

TEST_CASE("saves that fail in a shutdown make run throw, unlike those that failed before it") {
  const auto main = [](bool at_the_end) -> task<> {
    std::optional state = finally(0, [](int) { throw std::runtime_error("the database is down"); });
    if (!at_the_end) state.reset();
    co_await yield();
  };
  for_real_drivers({}, [&](loop_options options, std::string_view) {
    log_of([&] {
      CHECK_NOTHROW(run(main(false), options));
      CHECK_THROWS_WITH_AS(run(main(true), options), doctest::Contains("1 x a finally task"), abandoned_work);
    });
  });
}

TEST_CASE_FIXTURE(fresh_events, "a main task that may take longer than finish_timeout leaves time for its save") {
  const scenario slow = []() -> task<> {
    const auto state = finally(std::string("late"), save);
    request_stop();
    co_await sleep_for(50s);
  };
  simulate(slow, {.shutdown_timeout = 1min});
  CHECK(events == lines{"late"});
}

TEST_CASE("a kept value that never meets a loop stops the program") {
  check_stops_with("no loop can run its function", [] { const auto state = finally(0, hang); });
}
