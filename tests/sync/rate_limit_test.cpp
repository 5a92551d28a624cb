#include <random>

#include "support.hpp"

TEST_CASE("a rate limit gives its burst at once, and then waits for each token") {
  simulate([]() -> task<> {
    rate_limit chat(2, 3);
    for (int line = 0; line < 3; ++line) CHECK(chat.try_take());
    CHECK(!chat.try_take());
    CHECK(chat.time_until() == 50);
    for (int line = 0; line < 10; ++line) co_await chat.take();
    CHECK(now() == 500);

    chat.charge(100);
    CHECK(chat.time_until(0) == 5000);
    chat.forgive_debt();
    CHECK(chat.time_until() == 50);
  });
}

TEST_CASE("a rate limit agrees with a plain count of tokens") {
  simulate([]() -> task<> {
    std::mt19937_64 dice(1);
    constexpr std::int64_t burst = 40;
    rate_limit tested(300, burst);
    std::int64_t tokens = burst;
    for (int round = 0; round < 5000; ++round) {
      const auto amount = static_cast<std::int64_t>(dice() % 50);
      const bool is_there = tokens >= std::min(amount, burst);
      REQUIRE(tested.try_take(static_cast<double>(amount)) == is_there);
      if (is_there) tokens -= amount;
      const auto pause = static_cast<std::int64_t>(dice() % 8);
      if (pause != 0) co_await sleep_ticks(pause);
      tokens = std::min(burst, tokens + 3 * pause);
    }
  });
}

TEST_CASE("a rate limit refuses a rate that makes no sense") {
  CHECK_THROWS_AS(rate_limit(0, 1), std::invalid_argument);
  CHECK_THROWS_AS(rate_limit(1, -1), std::invalid_argument);
}
