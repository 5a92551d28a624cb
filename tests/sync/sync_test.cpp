#include <memory>

#include "support.hpp"

TEST_CASE("a channel keeps order, holds senders back at its capacity, and drains after close") {
  simulate([]() -> task<> {
    channel<std::unique_ptr<int>> items(2);
    task_group sender;
    sender.spawn([&]() -> task<> {
      for (int value = 0; value < 5; ++value) co_await items.send(std::make_unique<int>(value));
      items.close();
    });
    co_await sleep_ticks(1);
    CHECK(items.size() == 2);
    auto refused = std::make_unique<int>(9);
    CHECK(!items.try_send(std::move(refused)));
    CHECK(refused != nullptr);  // NOLINT(bugprone-use-after-move): a refused value is left alone.

    std::vector<int> received;
    while (auto item = co_await items.receive()) received.push_back(**item);
    CHECK(received == std::vector{0, 1, 2, 3, 4});
    const auto late = co_await items.send(nullptr);
    CHECK(late.error() == errc::closed);
  });
}

TEST_CASE("an aggregate goes through a channel by name or by moved") {
  struct order {
    std::string text;
  };
  simulate([]() -> task<> {
    channel<order> orders(2);
    order named{std::string(40, 'o')};
    co_await orders.send(named);
    co_await orders.send(moved(named));
    CHECK(named.text.empty());
    for (int copy = 0; copy < 2; ++copy) CHECK(orders.try_receive().value_or(order{}).text.size() == 40);
  });
}

TEST_CASE("closing or destroying a channel wakes all who wait on it") {
  simulate([]() -> task<> {
    auto items = std::make_unique<channel<int>>(1);
    std::vector<std::error_code> outcomes;
    task_group waiters;
    const auto receiver = [&]() -> task<> {
      const auto item = co_await items->receive();
      outcomes.push_back(item.error());
    };
    for (int index = 0; index < 3; ++index) waiters.spawn(receiver);
    co_await yield();
    CHECK(items->try_send(1));
    items->close();
    co_await waiters.join();

    items = std::make_unique<channel<int>>(1);
    waiters.spawn(receiver);
    co_await yield();
    items.reset();
    co_await waiters.join();
    CHECK(outcomes == std::vector<std::error_code>{{}, errc::end_of_stream, errc::end_of_stream, errc::closed});
  });
}

TEST_CASE("what a waiter was given passes to the next if it is cancelled before it runs") {
  const auto check_hand_over = [](auto wait, auto give) -> task<> {
    std::string served;
    task_group first;
    task_group second;
    first.spawn([&]() -> task<> { static_cast<void>(co_await wait()), served += "first"; });
    second.spawn([&]() -> task<> { static_cast<void>(co_await wait()), served += "second"; });
    co_await yield();
    give();
    co_await first.cancel();
    co_await yield();
    CHECK(served == "second");
  };
  simulate([&]() -> task<> {
    channel<int> items(1);
    co_await check_hand_over([&] { return items.receive(); }, [&] { CHECK(items.try_send(1)); });
    CHECK(items.try_send(1));
    co_await check_hand_over([&] { return items.send(2); }, [&] { items.try_receive(); });
    semaphore permits(0);
    co_await check_hand_over([&] { return permits.acquire(); }, [&] { permits.add_permits(1); });
    mutex lock;
    auto held = lock.try_lock();
    co_await check_hand_over([&] { return lock.lock(); }, [&] { held.reset(); });
  });
}

TEST_CASE("a mutex serves in order, and a holder that locks again goes to the back") {
  simulate([]() -> task<> {
    mutex lock;
    std::string order;
    task_group group;
    for (const char name : {'a', 'b', 'c'}) {
      group.spawn([&, name]() -> task<> {
        for (int round = 0; round < 2; ++round) {
          const mutex::guard held = co_await lock.lock();
          order += name;
          co_await sleep_ticks(1);
          order += name;
        }
      });
    }
    co_await group.join();
    CHECK(order == "aabbccaabbcc");
    CHECK(!lock.locked());
  });
}

TEST_CASE("a semaphore admits as many as it has permits, and a cancelled holder gives its permit back") {
  simulate([]() -> task<> {
    semaphore permits(3);
    int inside = 0;
    task_group group;
    for (int index = 0; index < 10; ++index) {
      group.spawn([&]() -> task<> {
        const auto permit = co_await permits.acquire();
        ++inside;
        co_await forever();
      });
    }
    co_await sleep_ticks(1);
    CHECK(inside == 3);
    co_await group.cancel();
    CHECK(permits.available() == 3);
  });
}

TEST_CASE("a satisfied wait that gives way wakes nobody else") {
  simulate([]() -> task<> {
    wait_queue line;
    task_group other;
    other.spawn([&]() -> task<> { co_await line.wait(); });
    co_await yield();
    for (int round = 0; round < 200; ++round) co_await line.wait_unless(true);
    CHECK(other.size() == 1);
  });
}

TEST_CASE("an event wakes those who waited when it was set, and nobody after a reset") {
  simulate([]() -> task<> {
    event flag;
    int woken = 0;
    const auto waiter = [&]() -> task<> { co_await flag.wait(), ++woken; };
    task_group early;
    early.spawn(waiter);
    early.spawn(waiter);
    co_await yield();
    flag.set();
    flag.reset();
    const auto late = co_await within(1s, flag.wait());
    CHECK(woken == 2);
    CHECK(late.error() == errc::timed_out);
  });
}

TEST_CASE("a wait that is already satisfied stays so inside within and race") {
  simulate([]() -> task<> {
    wait_queue queue;
    const auto timed = co_await within(1s, queue.wait_unless(true));
    const auto raced = co_await race(sleep_ticks(100), queue.wait_unless(true));
    CHECK(timed.has_value());
    CHECK(raced.index() == 1);
  });
}

TEST_CASE("a race on one channel twice, by a task that must give way, claims its one item once") {
  simulate([]() -> task<> {
    channel<int> items(1);
    task_group others;
    others.spawn(forever());
    co_await yield();
    CHECK(items.try_send(7));
    task_group late;
    late.spawn([&]() -> task<> { co_await items.receive(); });
    others.cancel_soon();  // Makes the next wait give way, even though it is satisfied.
    const auto first = co_await race(items.receive(), items.receive());
    co_await yield();
    CHECK(std::get<0>(first).value() == 7);
    CHECK(late.size() == 1);
  });
}
