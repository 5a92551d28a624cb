// The Redis code of docs/modules.md.

#include "redis/redis_server.hpp"

namespace {

task<std::int64_t> add_gold(redis::client& store, std::string player, int amount) {
  const auto reply = co_await store.command("HINCRBY", "gold", player, amount);
  co_return reply.value().integer;
}

task<bool> pay(redis::client& store, std::string from, std::string to, int amount) {
  const auto replies = co_await store.transaction(redis::command("HINCRBY", "gold", from, -amount),
                                                  redis::command("HINCRBY", "gold", to, amount));
  co_return replies.has_value();
}

}  // namespace

TEST_CASE("the manual's Redis command saves from a finally, after the main task has returned") {
  std::optional<redis_server> server;
  static std::int64_t total;
  total = 0;
  on_real_drivers([&]() -> task<> {
    co_await server.emplace().start();
    core_local<redis::client>(server->where);
    for (int player = 0; player < 100; ++player) {
      spawn([]() -> task<> {
        const auto loot = finally(5, [](int amount) -> task<> {
          const std::int64_t stored = co_await add_gold(core_local<redis::client>(), "knight", amount);
          total = std::max(total, stored);
        });
        co_await forever();
      });
    }
    co_await yield();
    request_stop();
  });
  CHECK(total == 500);
}

TEST_CASE("the manual's payment moves gold in one transaction, also in a shutdown") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    redis::client store(server.where);
    const bool paid = co_await pay(store, "knight", "smith", 5);
    const auto left = co_await all(add_gold(store, "knight", 0), add_gold(store, "smith", 0));
    CHECK(paid);
    CHECK(left == std::tuple<std::int64_t, std::int64_t>(-5, 5));

    request_stop();
    const bool refunded = co_await pay(store, "smith", "knight", 2);
    const std::int64_t kept = co_await add_gold(store, "smith", 0);
    CHECK(refunded);
    CHECK(kept == 3);
  });
}
