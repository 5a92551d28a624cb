#include <random>

#include "support.hpp"

TEST_CASE("sends of one turn keep their order and reach the peer together") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair();
    for (const char* word : {"one ", "two ", "three"}) ends.server.send(word);
    CHECK(ends.server.unsent() == 13);
    const auto flushed = co_await ends.server.flush();
    CHECK(flushed.has_value());
    const auto together = co_await ends.client.read_some();
    CHECK(text(together) == "one two three");
  });
}

TEST_CASE("a peer that never reads is disconnected at the outbox limit, and no handler runs inside send") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair({.outbox = 64 << 10}, tiny_buffers);
    std::error_code reader_saw;
    task_group reader;
    reader.spawn([&]() -> task<> {
      const auto input = co_await ends.server.read_some();
      reader_saw = input.error();
    });
    const std::string piece(4096, 'x');
    while (ends.server.send(piece)) {
      REQUIRE(ends.server.unsent() <= (64 << 10) + piece.size());
      co_await yield();
    }
    CHECK(!reader_saw);
    co_await reader.join();
    CHECK(reader_saw == errc::outbox_full);
    CHECK(ends.server.error() == errc::outbox_full);
    CHECK(statistics().disconnects_for(disconnect_reason::outbox_full) == 1);
    const auto seen = co_await read_to_end(ends.client);
    CHECK(seen.second == std::errc::connection_reset);
  });
}

TEST_CASE("an empty outbox accepts more than its limit, and small sends may follow") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair();
    const std::string large = pattern(3 << 20);
    CHECK(ends.server.send(large).has_value());
    CHECK(ends.server.send("tail").has_value());
    const auto all = co_await ends.client.read_exactly(large.size() + 4);
    CHECK((text(all) == large + "tail"));
  });
}

TEST_CASE("two tasks write a megabyte each through a tiny socket buffer, whole and in order") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair({.outbox = 1024}, {.send_buffer = 4096});
    const std::string first = pattern(1 << 20, 1);
    const std::string second = pattern(1 << 20, 2);
    const auto outcome =
        co_await all(ends.server.write(first), ends.server.write(second), ends.client.read_exactly(2 << 20));
    CHECK((text(std::get<2>(outcome)) == first + second));
  });
}

TEST_CASE("a write that times out has queued nothing") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair({.outbox = 1024}, {.send_buffer = 4096});
    const std::string first = pattern(2 << 20);
    co_await ends.server.write(first);
    const auto second = co_await within(ticks{3}, ends.server.write("lost"));
    CHECK(second.error() == errc::timed_out);
    ends.server.close();
    const auto seen = co_await read_to_end(ends.client);
    CHECK((seen.first == first));
  });
}

TEST_CASE("a peer that takes no output is disconnected after the stall timeout") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair({.stall_timeout = 300ms}, tiny_buffers);
    const std::string piece(64 << 10, 'x');
    result<> written;
    while (written) written = co_await ends.server.write(piece);
    CHECK(written.error() == errc::peer_stalled);
    CHECK(now() >= 300);
  });
}

TEST_CASE("a peer that reads slowly but steadily is kept, also after close") {
  simulate([]() -> task<> {
    auto ends = co_await stream_pair({}, tiny_buffers);
    ends.server.send(pattern(900'000));
    for (int piece = 0; piece < 90; ++piece) {
      if (piece == 45) ends.server.close();
      co_await sleep_for(2s);
      const auto some = co_await ends.client.read_exactly(10'000);
      REQUIRE(some.has_value());
    }
  });
}

TEST_CASE("writing to a peer that has gone is an error value, not SIGPIPE") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair();
    ends.client.set_limits({.close_timeout = 0ms});
    ends.client.close();
    result<> written;
    while (written) {
      written = co_await ends.server.write("anyone there?");
      co_await sleep_ticks(5);
    }
    CHECK((written.error() == std::errc::broken_pipe || written.error() == std::errc::connection_reset));
    CHECK(ends.server.error() == written.error());
  });
}

TEST_CASE("sends that nobody waits for arrive whole, also when the socket takes only a part") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair({}, {.send_buffer = 4096});
    std::mt19937_64 dice(1);
    for (int round = 0; round < 12; ++round) {
      std::string sent;
      // Nothing is read meanwhile, so the kernel's buffers fill up in some rounds.
      for (std::uint64_t pieces = 1 + dice() % 12; pieces > 0; --pieces) {
        const std::string piece = pattern(1 + dice() % (round % 2 == 0 ? 60'000 : 600), dice());
        ends.server.send(piece);
        sent += piece;
        co_await yield();
      }
      const auto received = co_await ends.client.read_exactly(sent.size());
      REQUIRE((text(received) == sent));
    }
    co_await until([&] { return ends.server.unsent() == 0; });
    CHECK(statistics().bytes_sent == statistics().bytes_received);
  });
}

TEST_CASE("a flush ends when the kernel has the bytes, without waiting for input or a tick") {
  on_real_drivers(
      []() -> task<> {
        listener door = listen(address::loopback()).value();  // Never accepts, so nothing in this loop receives.
        auto client = co_await connect(door.local_address());
        client->send("first");
        co_await yield();
        client->send("second");
        const auto flushed = co_await client->flush();
        CHECK(flushed.has_value());
        CHECK(now() == 0);
      },
      {.tick = 5s, .shutdown_timeout = 0s});
}

TEST_CASE("small sends go on while uploads keep the completion queue overflowing") {
  on_real_drivers(
      []() -> task<> {
        const std::string flood = pattern(16 << 10);
        auto polite = co_await stream_pair();
        std::vector<two_ends<tcp_stream>> uploads;
        for (int index = 0; index < 50; ++index) uploads.push_back(co_await stream_pair());
        task_group sinks;
        for (auto& ends : uploads) {
          sinks.spawn([&]() -> task<> { co_await read_to_end(ends.server); });
        }
        for (int round = 0; round < 20; ++round) {
          for (auto& ends : uploads) ends.client.send(flood);
          polite.server.send("tick");
          co_await yield();
          REQUIRE(polite.server.unsent() == 0);
        }
      },
      {.tick = 1s, .uring = {.submission_entries = 4, .completion_entries = 4}});
}
