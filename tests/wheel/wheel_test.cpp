#include <deque>
#include <random>

#include "support.hpp"
#include "wheel/wheel_model.hpp"

TEST_CASE("the wheel fires on the same ticks and in the same order as a sorted list") {
  for (const int boundary : {0, 8, 14, 20, 26, 32, 38, 62}) {
    for (std::uint64_t seed = 0; seed < 3; ++seed) {
      CAPTURE(boundary);
      CAPTURE(seed);
      std::mt19937_64 dice(seed);
      auto draw = [&](std::uint64_t bound) { return dice() % bound; };
      wheel_model model(std::max<std::int64_t>((std::int64_t{1} << boundary) - 200, 0));
      for (int step = 0; step < 10'000; ++step) model.step(draw);
      model.advance(timing_wheel::never);
      CHECK(model.fired > 1000);
    }
  }
}

TEST_CASE("nodes armed for one tick over a long time fire in the order armed") {
  constexpr std::int64_t deadline = 40'000;
  timing_wheel wheel;
  std::vector<wheel_node> nodes(3 * deadline);
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    REQUIRE(wheel.pop_due(static_cast<std::int64_t>(index / 3)) == nullptr);
    wheel.add_node(nodes[index], deadline);
  }
  CHECK(std::ranges::all_of(nodes, [&](const wheel_node& next) { return wheel.pop_due(deadline) == &next; }));
}

TEST_CASE("a far deadline does not wrap or fire early") {
  for (const std::int64_t deadline : {std::int64_t{1} << 31, std::int64_t{1} << 32, timing_wheel::never}) {
    timing_wheel wheel(5);
    wheel_node node;
    wheel.add_node(node, deadline);
    CHECK(wheel.pop_due(deadline - 1) == nullptr);
    CHECK(wheel.pop_due(deadline) == &node);
  }
}

TEST_CASE("a deadline that has passed is due at once") {
  timing_wheel wheel(100);
  wheel_node node;
  wheel.add_node(node, -1);
  CHECK(wheel.pop_due(100) == &node);
}

TEST_CASE("arming and cancelling a far timer a hundred million times leaves memory flat") {
  timing_wheel wheel;
  wheel_node resident;
  wheel_node churning;
  wheel.add_node(resident, 1'000'000);
  const std::size_t before = wheel.bytes_held();
  for (int round = sanitized() ? 1'000'000 : 100'000'000; round > 0; --round) wheel.add_node(churning, 1'000'000);
  CHECK(wheel.bytes_held() <= before + 1024);
}

TEST_CASE("memory follows the live timers when most are cancelled in random order") {
  timing_wheel wheel;
  const std::size_t empty = wheel.bytes_held();
  std::vector<wheel_node> nodes(100'000);
  for (wheel_node& node : nodes) wheel.add_node(node, 5000);
  std::mt19937_64 dice(3);
  for (int round = 0; round < 400'000; ++round) nodes[dice() % nodes.size()].cancel();
  CHECK(wheel.bytes_held() - empty <= 64 * wheel.size());
}

TEST_CASE("nodes may outlive their wheel") {
  wheel_node node;
  timing_wheel().add_node(node, 9);
  CHECK(!node.pending());
}
