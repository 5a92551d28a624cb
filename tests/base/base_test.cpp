#include <random>
#include <thread>

#include "support.hpp"

TEST_CASE("a result holds a value or an error") {
  const result<int> good = 7;
  CHECK(*good == 7);
  CHECK(!good.error());
  const result<int> bad = errc::timed_out;
  CHECK(bad.value_or(3) == 3);
  CHECK(bad.error() == std::errc::timed_out);
  CHECK_THROWS_AS(bad.value(), std::system_error);
  CHECK_THROWS_WITH(result<int>(errc::closed).value_or_throw("cannot play"), "cannot play: closed on this side");
  CHECK(result<bool>(false).has_value());
  CHECK(!result<bool>(make_error_code(errc::closed)).has_value());
}

TEST_CASE("an address reads back what it prints") {
  for (const char* written : {"127.0.0.1:7000", "0.0.0.0:0", "[::1]:65535", "[2001:db8::5]:1", "[fe80::1%1]:9"}) {
    CHECK(address::parse(written).value().to_string() == written);
  }
  CHECK(address::parse("2001:DB8::5", 1).value() == address::parse("[2001:db8::5]:1").value());
}

TEST_CASE("a bad address is an error") {
  for (const char* written : {"", "7000", "1.2.3:4", "1.2.3.4", "1.2.3.4:", "1.2.3.4:65536", "1.2.3.4:-1", "::1:80",
                              "256.1.1.1:1", "name:80", "1.2.3.4:80x"}) {
    CAPTURE(written);
    CHECK(address::parse(written).error() == errc::bad_address);
  }
}

TEST_CASE("a byte buffer behaves like a string under random use") {
  std::mt19937_64 dice(1);
  byte_buffer buffer;
  std::string model;
  for (int step = 0; step < 5000; ++step) {
    const std::size_t some = dice() % (model.size() + 1);
    if (dice() % 2 == 0) {
      const std::string more = pattern(dice() % 3000, dice());
      buffer.append(more);
      model += more;
    } else if (dice() % 2 == 0) {
      buffer.consume(some);
      model.erase(0, some);
    } else {
      buffer.erase(some / 2, some / 2);
      model.erase(some / 2, some / 2);
    }
    REQUIRE((buffer.view() == model));
  }
}

TEST_CASE("a frame may outlive the thread that made it") {
  std::optional<task<int>> made;
  std::jthread([&] { made.emplace([](int value) -> task<int> { co_return value; }(42)); }).join();
  REQUIRE(made.has_value());
  CHECK(simulation{}.run(std::move(made).value()) == 42);  // NOLINT(*-unchecked-optional-access)
}

TEST_CASE("the version in the header is that of the build") { CHECK(std::string(COTICK_VERSION) == PROJECT_VERSION); }
