#include <thread>

#include "support.hpp"

TEST_CASE("a silent peer sees the end when the stream is destroyed, and the descriptor is freed") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair();
    {
      const tcp_stream dropped = std::move(ends.server);
    }
    const auto end = co_await within(2s, ends.client.read_some());
    CHECK(end.error() == errc::end_of_stream);
    co_await until([] { return statistics().connections == 1; });
  });
}

TEST_CASE("a client that shuts down its output still gets the whole reply") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair();
    ends.client.send("request");
    ends.client.shutdown_output();
    CHECK(ends.client.send("more").error() == errc::closed);
    const auto request = co_await read_to_end(ends.server);
    CHECK(request.first == "request");

    const std::string reply = pattern(5 << 20);
    ends.server.send(reply);
    ends.server.close();
    const auto seen = co_await read_to_end(ends.client);
    CHECK((seen.first == reply));
    CHECK(seen.second == errc::end_of_stream);
  });
}

TEST_CASE("a last message arrives though the client keeps writing") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair();
    const std::string noise(8192, 'n');
    ends.client.send(std::string(500'000, 'n'));
    co_await sleep_ticks(5);
    ends.server.send("goodbye");
    ends.server.close();
    for (int round = 0; round < 50; ++round) {
      const auto written = co_await ends.client.write(noise);
      REQUIRE(written.has_value());
      co_await sleep_ticks(1);
    }
    const auto seen = co_await read_to_end(ends.client);
    CHECK(seen.first == "goodbye");
    CHECK(seen.second == errc::end_of_stream);
  });
}

TEST_CASE("closing gives up on a stalled peer at the deadline, and the peer sees an error") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair({.close_timeout = 100ms}, tiny_buffers);
    ends.server.send(pattern(1 << 20));
    ends.server.close();
    co_await until([] { return statistics().connections == 1; });
    const auto seen = co_await read_to_end(ends.client);
    CHECK(seen.second == std::errc::connection_reset);
  });
}

TEST_CASE("waits end with an error when another task closes or destroys their stream") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair({.outbox = 16, .close_timeout = 0ms}, tiny_buffers);
    ends.server.send(pattern(1 << 20));
    timer kick;
    kick.start(ticks{2}, [&] { const tcp_stream dropped = std::move(ends.server); });
    const auto outcome = co_await all(ends.server.read_some(), ends.server.write("more"), ends.server.flush());
    CHECK(std::get<0>(outcome).error() == errc::closed);
    CHECK(std::get<1>(outcome).error() == errc::closed);
    CHECK(std::get<2>(outcome).error() == errc::closed);
  });
}

TEST_CASE("players kicked in mid-send never leak bytes to those who take their descriptors") {
  on_every_driver([]() -> task<> {
    for (char player = 'A'; player <= 'z'; ++player) {
      auto ends = co_await stream_pair({.outbox = 100'000}, tiny_buffers);
      const std::string own(20'000, player);
      ends.server.send(own);
      if (player % 2 == 0) co_await yield();
      while (ends.server.send(own)) {
      }
      const auto seen = co_await read_to_end(ends.client);
      REQUIRE(seen.first.find_first_not_of(player) == std::string::npos);
    }
  });
}

TEST_CASE("run flushes what is queued before it returns, and leaves no descriptor open") {
  const std::size_t before = open_descriptors();
  const std::string farewell = pattern(8 << 20);
  std::string seen;
  std::jthread client;
  std::optional<tcp_stream> outlives_the_loop;
  on_real_drivers([&]() -> task<> {
    listener door = listen(address::loopback()).value();
    client = std::jthread([&seen, where = door.local_address()] {
      seen = run([](address remote) -> task<std::string> {
        auto stream = co_await connect(remote);
        auto all = co_await read_to_end(*stream);
        co_return std::move(all.first);
      }(where));
    });
    auto accepted = co_await door.accept();
    accepted->send(farewell);
    outlives_the_loop = std::move(*accepted);
  });
  client.join();
  CHECK((seen == farewell));
  CHECK(open_descriptors() == before);
  CHECK((outlives_the_loop && outlives_the_loop->send("late").error() == errc::closed));
}
