#include "sync/cancel_storm.hpp"

#include <random>

#include "support.hpp"

namespace {

task<std::size_t> storm(std::uint64_t seed) {
  std::mt19937_64 dice(seed);
  cancel_storm workers([&](std::uint64_t bound) { return dice() % bound; });
  co_return co_await workers.run(400);
}

}  // namespace

TEST_CASE("cancelling random waits at random points loses and doubles nothing") {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    simulation world(seed, {.jitter = seed % 2 * 20ms, .short_io = 0.3, .shuffle = seed % 3 != 0});
    CHECK(world.run(storm(seed)) > 0);
  }
}

TEST_CASE("the same holds on real sockets") {
  on_real_drivers([]() -> task<> {
    const std::size_t passed = co_await storm(7);
    CHECK(passed > 0);
  });
}
