// What a peer can make us hold, and for how long.

#include <list>
#include <map>

#include "support.hpp"

using namespace std::string_literals;

namespace {

const std::string megabyte_header = "\0\x10\0\0"s;

task<> note_end(connection peer, std::map<std::error_code, int>& ends) {
  const auto outcome = co_await peer.receive();
  ++ends[outcome.error()];
}

class greedy_framing final : public framing {
 public:
  decoded decode(const input& from) override {
    if (from.bytes.starts_with("greedy")) throw std::bad_alloc();
    return line_framing().decode(from);
  }
  std::error_code encode(std::string_view message, message_kind kind, byte_buffer& to) override {
    if (message == "greedy") throw std::bad_alloc();
    return line_framing().encode(message, kind, to);
  }
};

}  // namespace

TEST_CASE("peers that send most of a large message stay within the budget, and a small one is not touched") {
  static constexpr std::size_t budget = 8 << 20;
  on_every_driver(
      []() -> task<> {
        auto modest = co_await connection_pair(u32_framing());
        std::map<std::error_code, int> ends;
        std::list<tcp_stream> hoarders;
        task_group handlers;
        while (hoarders.size() < 40) {
          auto pair = co_await stream_pair();
          handlers.spawn(note_end(connection(std::move(pair.server), u32_framing()), ends));
          tcp_stream& hoarder = hoarders.emplace_back(std::move(pair.client));
          hoarder.send(megabyte_header);
          for (int piece = 0; piece < 15; ++piece) {
            hoarder.send(std::string(60'000, 'x'));
            co_await hoarder.flush();
            REQUIRE(statistics().buffer_bytes <= budget);
          }
        }
        co_await until([&] { return ends[errc::over_budget] >= 32; });
        CHECK(statistics().disconnects_for(disconnect_reason::over_budget) >= 32);
        modest.client.send("still here");
        const auto heard = co_await modest.server.receive();
        CHECK(text(heard) == "still here");
      },
      {.tick = 1ms, .buffer_budget = budget});
}

TEST_CASE("outboxes count against the budget too") {
  simulate(
      []() -> task<> {
        std::list<two_ends<tcp_stream>> deaf;
        while (deaf.size() < 20) deaf.push_back(co_await stream_pair({}, tiny_buffers));
        for (int round = 0; round < 50; ++round) {
          for (auto& ends : deaf) ends.server.send(std::string(10'000, 'x'));
          co_await sleep_ticks(1);
          REQUIRE(statistics().buffer_bytes <= 4 << 20);
        }
        const auto dropped =
            std::ranges::count_if(deaf, [](const auto& ends) { return ends.server.error() == errc::over_budget; });
        CHECK(dropped > 10);
        CHECK(dropped < 20);
      },
      {.buffer_budget = 4 << 20});
}

TEST_CASE("failing to allocate for a peer ends that peer alone") {
  on_every_driver([]() -> task<> {
    greedy_framing format;
    auto bystander = co_await connection_pair(line_framing());
    auto ends = co_await stream_pair();
    connection greedy(std::move(ends.server), format);
    ends.client.send("greedy\n");
    const auto refused = co_await greedy.receive();
    CHECK(refused.error() == errc::over_budget);

    auto sending = co_await connection_pair(format);
    CHECK(sending.server.send("greedy").error() == errc::over_budget);
    bystander.server.send("fine");
    const auto heard = co_await bystander.client.receive();
    CHECK(text(heard) == "fine");
    sending.client.close();
  });
}

TEST_CASE("a message that is left unfinished has a deadline, which a trickle does not move and an upload does") {
  for (const std::size_t bytes_a_second : {0U, 1U, 1000U}) {
    CAPTURE(bytes_a_second);
    simulate([bytes_a_second]() -> task<> {
      auto ends = co_await stream_pair();
      connection server(std::move(ends.server), u32_framing());
      co_await within(10min, server.receive());  // Silence between messages is no offence.
      const std::int64_t start = now();
      ends.client.send(megabyte_header);
      timer trickle;
      trickle.start_repeating(1s, [&] { ends.client.send(std::string(bytes_a_second, 'x')); });
      const auto outcome = co_await server.receive();
      CHECK(outcome.has_value() == (bytes_a_second == 1000));
      if (outcome) co_return;
      CHECK(outcome.error() == errc::message_stalled);
      CHECK(now() - start == 6000);
      CHECK(statistics().disconnects_for(disconnect_reason::message_stalled) == 1);
    });
  }
}

TEST_CASE("a message that was finished while nobody was receiving is not taken for stalled") {
  simulate([]() -> task<> {
    auto ends = co_await stream_pair();
    connection server(std::move(ends.server), line_framing());
    ends.client.send("ha");
    co_await within(1s, server.receive());
    ends.client.send("lf\n");
    co_await sleep_for(10min);
    const auto whole = co_await server.receive();
    CHECK(text(whole) == "half");
    CHECK(server.is_open());
  });
}

TEST_CASE(
    "a peer whose link dies is dropped at the stall timeout if it is sent a little, and by keepalive if nothing") {
  for (const bool is_sent_to : {true, false}) {
    simulation world(1);
    const scenario lose_link = [&]() -> task<> {
      auto ends = co_await stream_pair();
      world.partition_for(1h);
      timer snapshots;
      if (is_sent_to) snapshots.start_repeating(50ms, [&] { ends.server.send(std::string(200, 's')); });
      const auto end = co_await ends.server.read_some();
      CHECK(end.error() == (is_sent_to ? make_error_code(errc::peer_stalled) : detail::system_code(ETIMEDOUT)));
      CHECK(now() / 100 == (is_sent_to ? 30 : 120));
      CHECK(statistics().disconnects_for(is_sent_to ? disconnect_reason::peer_stalled
                                                    : disconnect_reason::peer_vanished) >= 1);
    };
    world.run(lose_link());
  }
}

TEST_CASE("one address gets no more than its share of the connections, and gets it back") {
  on_every_driver([]() -> task<> {
    listener door = listen(address::loopback(), {.proxy_protocol = true}).value();
    const auto greet = [](connection peer) -> task<> {
      peer.send("welcome");
      co_await peer.receive();
    };
    task_group server;
    server.spawn(serve(door, line_framing(), greet, {.max_connections_per_address = 2}));

    std::list<connection> visitors;
    const auto visit = [&](std::string from) -> task<bool> {
      connection& visitor = visitors.emplace_back(co_await dial(door.local_address()));
      visitor.send("PROXY " + from + " 1000 2000\r");
      const auto answer = co_await visitor.receive();
      co_return answer.has_value();
    };
    std::string admitted;
    for (const char* from : {"TCP4 192.0.2.1 192.0.2.9", "TCP4 192.0.2.1 192.0.2.9", "TCP4 192.0.2.1 192.0.2.9",
                             "TCP4 192.0.2.2 192.0.2.9", "TCP6 2001:db8::1 ::1", "TCP6 2001:db8::2 ::1",
                             "TCP6 2001:db8::3 ::1", "TCP6 2001:db8:0:1::1 ::1"}) {
      const bool was_admitted = co_await visit(from);
      admitted += was_admitted ? 'y' : 'n';
    }
    CHECK(admitted == "yynyyyny");
    CHECK(statistics().refused == 2);

    visitors.clear();
    co_await until([] { return statistics().connections == 0; });
    const bool again = co_await visit("TCP4 192.0.2.1 192.0.2.9");
    CHECK(again);
  });
}
