// One peer's input against the others' outboxes.

#include <list>
#include <map>
#include <random>

#include "net/outbox.hpp"
#include "support.hpp"

namespace {

/// Relays each line, with `prefix`, as an obvious handler does.
task<> relay(connection& talker, audience& room, std::string prefix = {}) {
  while (auto line = co_await talker.receive()) room.send(prefix + std::string(*line));
}

task<> flood(connection& talker, std::size_t line_size) {
  const std::string line(line_size, 'x');
  while (talker.is_open()) co_await talker.write(line);
}

/// Counts messages, at about `bytes_per_second`.
task<> read_slowly(connection& reader, std::size_t bytes_per_second, std::size_t& count) {
  reader.set_limits({.bytes_per_second = bytes_per_second});
  while (auto message = co_await reader.receive()) ++count;
}

}  // namespace

TEST_CASE("a talker who floods a room is slowed to the pace of its readers, and nobody is dropped") {
  on_every_driver([]() -> task<> {
    auto talker = co_await connection_pair(line_framing());
    audience room;
    std::list<two_ends<connection>> readers;
    std::vector<audience::seat> seats;
    std::array<std::size_t, 5> heard{};
    task_group tasks;
    for (std::size_t& count : heard) {
      readers.push_back(co_await connection_pair(line_framing(), {}, {.receive_buffer = 64 << 10}));
      seats.push_back(room.join(readers.back().server));
      tasks.spawn(read_slowly(readers.back().client, 2'000'000, count));
    }
    tasks.spawn(relay(talker.server, room));
    tasks.spawn(flood(talker.client, 999));
    co_await until([&] { return std::ranges::min(heard) > 4000; });
    for (const auto& reader : readers) CHECK(reader.server.is_open());
    CHECK(talker.server.is_open());
    CHECK(statistics().inputs_slowed > 0);
    for (auto& reader : readers) reader.client.close();
  });
}

TEST_CASE("a crowd that begins to flood all at once gets no steady reader dropped") {
  for (const std::size_t line_size : {999U, 60'000U}) {
    simulate([line_size]() -> task<> {
      auto reader = co_await connection_pair(line_framing());
      audience room;
      const auto seat = room.join(reader.server);
      std::list<two_ends<connection>> talkers;
      while (talkers.size() < 100) talkers.push_back(co_await connection_pair(line_framing()));
      std::size_t heard = 0;
      task_group tasks;
      tasks.spawn(read_slowly(reader.client, 3'000'000, heard));
      for (auto& talker : talkers) {
        tasks.spawn(relay(talker.server, room));
        tasks.spawn(flood(talker.client, line_size));
      }
      while (now() < 1000) {
        room.send("a message from the room itself");
        co_await sleep_for(50ms);
      }
      CHECK(reader.server.is_open());
      CHECK(heard * line_size > 25'000'000);
    });
  }
}

TEST_CASE("a peer that is being slowed still hears of a shutdown at once") {
  simulate([]() -> task<> {
    auto ends = co_await connection_pair(line_framing(), {.messages_per_second = 1});
    for (int line = 0; line < 100; ++line) ends.client.send("line");
    co_await ends.server.receive();
    timer stop;
    stop.start(ticks{5}, request_stop);
    const auto end = co_await ends.server.receive();
    CHECK(end.error() == errc::shutting_down);
    CHECK(now() == 5);
  });
}

TEST_CASE("a few short lines that each become a long message drop no bystander, even if their sender has gone") {
  on_every_driver([]() -> task<> {
    auto attacker = co_await connection_pair(line_framing());
    auto bystander = co_await connection_pair(line_framing(), {}, {.receive_buffer = 64 << 10});
    audience room;
    const auto seat = room.join(bystander.server);
    for (int line = 0; line < 1000; ++line) attacker.client.send("attack");
    attacker.client.close();
    task_group tasks;
    tasks.spawn(relay(attacker.server, room, std::string(20'000, 'n')));

    co_await sleep_for(100ms);
    CHECK(bystander.server.unsent() < 1 << 20);
    for (int line = 0; line < 1000; ++line) {
      const auto heard = co_await bystander.client.receive();
      REQUIRE(text(heard).ends_with("nattack"));
    }
  });
}

TEST_CASE("a flood that is relayed through a channel and a room's own task is slowed too") {
  simulate([]() -> task<> {
    auto talker = co_await connection_pair(line_framing());
    auto reader = co_await connection_pair(line_framing());
    audience room;
    const auto seat = room.join(reader.server);
    channel<std::string> inputs(16);
    std::size_t heard = 0;
    task_group tasks;
    tasks.spawn([&]() -> task<> {
      while (auto line = co_await talker.server.receive()) co_await inputs.send(std::string(*line));
    });
    tasks.spawn([&]() -> task<> {
      while (auto line = co_await inputs.receive()) room.send(*line);
    });
    tasks.spawn(flood(talker.client, 999));
    tasks.spawn(read_slowly(reader.client, 500'000, heard));
    co_await sleep_for(10s);
    CHECK(reader.server.is_open());
    CHECK(heard > 5000);
  });
}

TEST_CASE("a reader that stalls is not noticed by a normal talker, and slows a flood only until it is dropped") {
  for (const bool floods : {false, true}) {
    CAPTURE(floods);
    simulate([floods]() -> task<> {
      auto talker = co_await connection_pair(line_framing());
      auto stalled = co_await connection_pair(line_framing());
      audience room;
      const std::array seats{room.join(stalled.server), room.join(talker.server)};
      stalled.server.send(std::string(900'000, 's'));
      task_group tasks;
      tasks.spawn(relay(talker.server, room));

      std::int64_t longest_wait = 0;
      while (stalled.server.is_open()) {
        const std::int64_t sent_on = now();
        talker.client.send(std::string(floods ? 4000 : 500, 'x'));
        co_await talker.client.receive();
        longest_wait = std::max(longest_wait, now() - sent_on);
        if (!floods) co_await sleep_for(50ms);
      }
      CHECK((stalled.server.error() == errc::outbox_full || stalled.server.error() == errc::peer_stalled));
      CHECK((longest_wait > 0) == floods);
      CHECK(longest_wait <= 26);
      CHECK(now() <= (floods ? 1300 : 3300));
    });
  }
}

TEST_CASE("a burst of sends in one step reaches a fast reader, and so does what follows it") {
  on_every_driver([]() -> task<> {
    for (const int count : {1100, 10'000}) {
      auto ends = co_await connection_pair(u16_framing());
      for (int index = 0; index < count; ++index) REQUIRE(ends.server.send(std::string(1000, 'x')).has_value());
      co_await yield();
      CHECK(ends.server.send("last").has_value());
      for (int index = 0; index < count; ++index) co_await ends.client.receive();
      const auto last = co_await ends.client.receive();
      CHECK(text(last) == "last");
    }
  });
}

TEST_CASE("a burst has a hard cap, with a reason of its own") {
  simulate([]() -> task<> {
    auto ends = co_await stream_pair();
    const std::string piece(1 << 20, 'x');
    int accepted = 0;
    while (ends.server.send(piece)) ++accepted;
    CHECK(accepted == 17);
    CHECK(ends.server.error() == errc::burst_too_large);
    CHECK(statistics().disconnects_for(disconnect_reason::burst_too_large) == 1);
  });
}

TEST_CASE("the rates of a stream slow its reads, and lose nothing") {
  simulate([]() -> task<> {
    auto by_count = co_await connection_pair(line_framing(), {.messages_per_second = 50});
    auto by_size = co_await connection_pair(line_framing(), {.bytes_per_second = 500});
    for (auto* const ends : {&by_count, &by_size}) {
      const std::int64_t start = now();
      for (int number = 0; number < 250; ++number) ends->client.send(std::to_string(100'000'000 + number));
      ends->client.close();
      int expected = 100'000'000;
      while (auto line = co_await ends->server.receive()) REQUIRE(*line == std::to_string(expected++));
      CHECK(expected == 100'000'250);
      CHECK(std::abs(now() - start - 400) <= 2);
    }
  });
}

TEST_CASE("a room that is made at the address of one just freed does not withdraw that one's last snapshot") {
  simulate([]() -> task<> {
    auto ends = co_await connection_pair(line_framing());
    std::optional<audience> room;
    for (const char* snapshot : {"final score", "new game"}) {
      const auto seat = room.emplace().join(ends.server);
      room->send_latest(snapshot);
    }
    ends.server.close();
    lines heard;
    while (auto message = co_await ends.client.receive()) heard.emplace_back(*message);
    CHECK(heard == lines{"final score", "new game"});
  });
}

TEST_CASE("an outbox gives what a plain list would, for few topics or thousands, and holds no more than it must") {
  for (const std::uint64_t topics : {1U, 3U, 20U, 5000U}) {
    std::mt19937_64 dice(topics);
    detail::outbox tested;
    for (int round = 0; round < 6; ++round) {
      std::list<std::string> model;
      std::map<detail::topic_id, std::list<std::string>::iterator> latest;
      for (std::uint64_t left = dice() % (20 * topics); left > 0; --left) {
        const detail::topic_id topic = dice() % (topics + 1);
        model.push_back(pattern(dice() % 20, dice()));
        tested.back().append(model.back());
        if (topic == detail::no_topic) continue;
        tested.replace(topic, model.back().size());
        if (latest.contains(topic)) model.erase(latest[topic]);
        latest[topic] = std::prev(model.end());
        REQUIRE(tested.back().size() <= 2 * tested.size() + 1);
      }
      std::string expected;
      for (const std::string& message : model) expected += message;
      REQUIRE(tested.size() == expected.size());
      REQUIRE((tested.take().view() == expected));
    }
  }
}
