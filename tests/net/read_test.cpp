#include "support.hpp"

TEST_CASE("bytes cross in both directions over IPv4 and IPv6, and each end knows the other") {
  on_every_driver([]() -> task<> {
    for (const char* host : {"127.0.0.1", "::1"}) {
      auto door = listen(address::parse(host, 0).value());
      if (door.error() == std::errc::address_not_available || door.error() == std::errc::address_family_not_supported)
        continue;
      auto client = co_await connect(host, door->local_address().port());
      auto server = co_await door->accept();
      CHECK(server->peer_address() == client->local_address());
      CHECK(client->peer_address() == door->local_address());

      client->send("ping");
      const auto ping = co_await server->read_exactly(4);
      CHECK(text(ping) == "ping");
      co_await server->write("pong");
      const auto part = co_await client->read_some(3);
      CHECK(text(part) == "pon");
      client->unread(1);
      const auto rest = co_await client->read_some();
      CHECK(text(rest) == "ng");
    }
  });
}

TEST_CASE("connect takes a host name, and says why it failed") {
  on_every_driver([]() -> task<> {
    listener door = listen(address::loopback()).value();
    const auto by_name = co_await connect("localhost", door.local_address().port());
    CHECK(by_name.has_value());
    door.close();
    const auto refused = co_await connect(door.local_address());
    CHECK(refused.error() == std::errc::connection_refused);
    const auto nameless = co_await connect("", 1);
    CHECK(nameless.error() == errc::host_not_found);
  });
}

TEST_CASE("a read that times out loses nothing, and an end in the middle is not a clean end") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair();
    ends.client.send("half");
    const auto early = co_await within(ticks{5}, ends.server.read_exactly(8));
    CHECK(early.error() == errc::timed_out);
    ends.client.close();
    const auto cut = co_await ends.server.read_exactly(8);
    CHECK(cut.error() == errc::truncated);
    const auto rest = co_await read_to_end(ends.server);
    CHECK(rest.first == "half");
    CHECK(rest.second == errc::end_of_stream);
  });
}

TEST_CASE("a received view stays valid while more arrives, and after the stream is closed") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair();
    ends.client.send("keep");
    const auto kept = co_await ends.server.read_exactly(4);
    ends.client.send(pattern(200'000));
    co_await until([] { return statistics().bytes_received > 60'000; });
    ends.server.close();
    co_await sleep_ticks(2);
    CHECK(text(kept) == "keep");
  });
}

TEST_CASE("a view of a whole receive buffer stays valid while other sockets reuse the rest") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair();
    auto others = co_await stream_pair();
    const std::string first = pattern(12'000, 1);
    const std::string second = pattern(12'000, 2);
    ends.client.send(first);
    const auto kept = co_await ends.server.read_exactly(first.size());
    ends.client.send(second);
    for (int round = 0; round < 300; ++round) {
      others.client.send(second);
      co_await others.server.read_exactly(second.size());
    }
    CHECK((text(kept) == first));
    ends.server.unread(5);
    const auto rest = co_await ends.server.read_exactly(5 + second.size());
    CHECK((text(rest) == first.substr(first.size() - 5) + second));
  });
}

TEST_CASE("input that arrived in a stall is handled before overdue timeouts and timers") {
  on_every_driver([]() -> task<> {
    std::vector<two_ends<tcp_stream>> players;
    for (int index = 0; index < 300; ++index) players.push_back(co_await stream_pair());
    int heard = 0;
    int kicked = 0;
    task_group sessions;
    for (auto& player : players) {
      sessions.spawn([&]() -> task<> {
        timer idle;
        idle.start(ticks{100}, [&] { ++kicked; });
        const auto input = co_await within(ticks{100}, player.server.read_some());
        heard += input ? 1 : 0;
      });
      player.client.send("here");
    }
    spawn([]() -> task<> { co_return hold_the_loop(200ms); });
    co_await sessions.join();
    CHECK(heard == 300);
    CHECK(kicked == 0);
  });
}

TEST_CASE("everything arrives through two receive buffers and four-entry queues") {
  on_real_drivers(
      []() -> task<> {
        std::vector<two_ends<tcp_stream>> pairs;
        for (int index = 0; index < 100; ++index) pairs.push_back(co_await stream_pair());
        const std::string piece = pattern(100);
        for (int round = 0; round < 100; ++round) {
          for (auto& ends : pairs) ends.client.send(piece);
          co_await yield();
        }
        for (auto& ends : pairs) {
          const auto all = co_await ends.server.read_exactly(100 * piece.size());
          REQUIRE(text(all).ends_with(piece));
        }
        const auto turns = statistics().turns;
        co_await sleep_ticks(5);
        CHECK(statistics().turns - turns < 20);
      },
      {.uring = {.submission_entries = 2, .completion_entries = 4, .receive_buffers = 2, .receive_buffer_size = 512}});
}

TEST_CASE("peers that flood sleeping handlers cost bounded memory, and others are served") {
  on_every_driver([]() -> task<> {
    const std::string flood = pattern(64 << 10);
    std::vector<two_ends<tcp_stream>> flooders;
    const std::size_t resident_before = resident_bytes();
    for (int index = 0; index < 100; ++index) flooders.push_back(co_await stream_pair());
    task_group group;
    for (auto& ends : flooders) {
      group.spawn([&]() -> task<> {
        for (;;) co_await ends.client.write(flood);
      });
    }
    co_await sleep_ticks(100);
    CHECK(statistics().bytes_received < flooders.size() * (2560 << 10));
    if (!sanitized()) CHECK(resident_bytes() < resident_before + (256 << 20));

    auto polite = co_await stream_pair();
    polite.client.send("hello");
    const auto heard = co_await polite.server.read_some();
    CHECK(text(heard) == "hello");
    for (int round = 0; round < 100; ++round) {
      const auto resumed = co_await flooders[0].server.read_exactly(flood.size());
      REQUIRE((text(resumed) == flood));
    }
  });
}

TEST_CASE("a socket that always has data does not hold up ticks") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair();
    const std::string flood(4096, 'x');
    task_group busy;
    busy.spawn([&]() -> task<> {
      for (;;) co_await ends.client.write(flood);
    });
    busy.spawn([&]() -> task<> {
      for (;;) co_await ends.server.read_exactly(64);
    });
    co_await sleep_ticks(2);
    CHECK(statistics().bytes_received > 0);
  });
}

TEST_CASE("catching up with a flood after a stall is not taken for another stall") {
  on_real_drivers([]() -> task<> {
    const std::string flood = pattern(16 << 10);
    std::vector<two_ends<tcp_stream>> pairs;
    for (int index = 0; index < 400; ++index) pairs.push_back(co_await stream_pair({}, {.send_buffer = 32 << 10}));
    task_group sinks;
    for (auto& ends : pairs) {
      sinks.spawn([&]() -> task<> { co_await read_to_end(ends.server); });
    }
    // Each round makes the loop late, with 6 MiB waiting. A turn that does not catch up takes less than half of that.
    std::vector<bool> caught_up;
    for (int round = 0; round < 6; ++round) {
      const std::uint64_t before = statistics().bytes_received;
      for (auto& ends : pairs) ends.client.send(flood);
      hold_the_loop(60ms);
      co_await yield();
      caught_up.push_back(statistics().bytes_received - before > pairs.size() * flood.size() * 3 / 4);
    }
    CHECK(caught_up == std::vector{true, false, true, false, true, false});
  });
}
