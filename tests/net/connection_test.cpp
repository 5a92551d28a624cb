#include <random>

#include "support.hpp"

using namespace std::string_literals;

namespace {

/// Sends `wire` a byte at a time and ends it. Returns each message that was received, then the error.
task<lines> decode_slowly(framing& format, std::string wire, stream_limits limits = {}) {
  auto ends = co_await stream_pair(limits);
  connection server(std::move(ends.server), format);
  task_group sender;
  sender.spawn([&]() -> task<> {
    for (const char& byte : wire) ends.client.send(bytes_of(byte)), co_await sleep_ticks(1);
    ends.client.shutdown_output();
  });
  lines seen;
  while (seen.empty() || !seen.back().starts_with("error")) {
    const auto message = co_await server.receive();
    seen.push_back(text(message));
  }
  co_return seen;
}

const char* const clean_end = "error: end of stream";
const char* const too_long = "error: message too long";

/// Messages that end with a zero byte.
class zero_terminated final : public framing {
 public:
  decoded decode(const input& from) override {
    const std::size_t end = from.bytes.find('\0', from.seen);
    if (end == std::string_view::npos) return {};
    return {.consumed = end + 1, .message = from.bytes.substr(0, end)};
  }
  std::error_code encode(std::string_view message, message_kind /*kind*/, byte_buffer& to) override {
    on_encode();
    to.append(message);
    to.append(bytes_of('\0'));
    return {};
  }
  const void* wire_format() const noexcept override { return this; }

  std::function<void()> on_encode = [] {};
};

}  // namespace

TEST_CASE("frames that come byte by byte keep empty, end and error distinct") {
  on_every_driver([]() -> task<> {
    lines seen = co_await decode_slowly(u16_framing(), "\0\2hi\0\0"s);
    CHECK(seen == lines{"hi", "", clean_end});
    seen = co_await decode_slowly(u32_framing(), "\0\0\0\1x\0\0\0\5cut"s);
    CHECK(seen == lines{"x", "error: the input ended in the middle of a message"});
    seen = co_await decode_slowly(u32_framing(), "\xff\xff\xff\xff"s);
    CHECK(seen == lines{too_long});
    seen = co_await decode_slowly(line_framing(), "one\r\n\ntwo\nlast"s);
    CHECK(seen == lines{"one", "", "two", "last", clean_end});
    const stream_limits four_bytes{.message = 4};
    seen = co_await decode_slowly(line_framing(), "four\r\nfive!\n"s, four_bytes);
    CHECK(seen == lines{"four", too_long});
  });
}

TEST_CASE("a receive that times out leaves half a frame for the next one") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair();
    connection server(std::move(ends.server), u16_framing());
    ends.client.send("\0\4ha"s);
    const auto early = co_await within(ticks{5}, server.receive());
    CHECK(early.error() == errc::timed_out);
    ends.client.send("lf");
    const auto whole = co_await server.receive();
    CHECK(text(whole) == "half");
  });
}

TEST_CASE("a message that cannot be sent is an error, is never cut, and leaves the connection open") {
  on_every_driver([]() -> task<> {
    auto gate = co_await connection_pair(u16_framing());
    CHECK(gate.server.send(std::string(65'536, 'x')).error() == errc::message_too_long);
    CHECK(gate.server.error() == errc::message_too_long);
    CHECK(gate.server.send(std::string(65'535, 'x')).has_value());
    const auto longest = co_await gate.client.receive();
    CHECK(text(longest).size() == 65'535);

    auto chat = co_await connection_pair(line_framing());
    CHECK(chat.server.send("two\nlines").error() == errc::malformed_message);
    CHECK(chat.server.send(std::string((1 << 20) + 1, 'x')).error() == errc::message_too_long);
    CHECK(chat.server.unsent() == 0);
  });
}

TEST_CASE("random messages up to the limit arrive whole and in order") {
  const scenario exchange = []() -> task<> {
    auto ends = co_await connection_pair(u32_framing());
    std::mt19937_64 dice(5);
    lines messages{pattern(1 << 20)};
    while (messages.size() < 300) messages.push_back(pattern(dice() % (std::size_t{1} << dice() % 18), dice()));
    task_group sender;
    sender.spawn([&]() -> task<> {
      for (const std::string& message : messages) co_await ends.client.write(message);
    });
    for (const std::string& expected : messages) {
      const auto received = co_await ends.server.receive();
      REQUIRE((text(received) == expected));
    }
  };
  on_every_driver(exchange);
  SUBCASE("with faults") {
    simulation(3, {.latency = 20ms, .jitter = 30ms, .short_io = 0.5, .partition = 0.01, .stall = 0.01}).run(exchange());
  }
}

TEST_CASE("an audience encodes once, can skip one member, and mixes framings") {
  on_every_driver([]() -> task<> {
    int encodings = 0;
    zero_terminated custom;
    custom.on_encode = [&] { ++encodings; };
    auto first = co_await connection_pair(custom);
    auto second = co_await connection_pair(custom);
    auto third = co_await connection_pair(line_framing());
    audience room;
    const std::array seats{room.join(first.server), room.join(second.server), room.join(third.server)};

    room.send_except(first.server, "others");
    room.send("all");
    CHECK(encodings == 2);
    CHECK(room.send("two\nlines").error() == errc::malformed_message);
    const auto heard = co_await all(first.client.receive(), second.client.receive(), third.client.receive());
    CHECK(text(std::get<0>(heard)) == "all");
    CHECK(text(std::get<1>(heard)) == "others");
    CHECK(text(std::get<2>(heard)) == "others");
    first.server.close(), second.server.close();
  });
}

TEST_CASE("members may leave during a broadcast, and seats may outlive both sides") {
  simulate([]() -> task<> {
    zero_terminated custom;
    auto first = co_await connection_pair(custom);
    auto second = co_await connection_pair(line_framing());
    audience::seat survivor;
    {
      audience room;
      survivor = room.join(first.server);
      audience::seat leaving = room.join(second.server);
      custom.on_encode = [&] { leaving.leave(); };
      room.send("hello");
      CHECK(room.size() == 1);
      CHECK(second.server.unsent() == 0);

      {
        const connection dropped = std::move(first.server);
      }
      co_await sleep_for(10s);
      CHECK(room.send("anyone?").has_value());
    }
  });
}

TEST_CASE("a slow member is dropped and delays nobody") {
  on_every_driver([]() -> task<> {
    auto slow = co_await connection_pair(u16_framing(), {.outbox = 32 << 10}, tiny_buffers);
    auto quick = co_await connection_pair(u16_framing());
    audience room;
    const std::array seats{room.join(slow.server), room.join(quick.server)};
    for (int round = 0; round < 200; ++round) {
      const std::string snapshot = pattern(2000, static_cast<std::uint64_t>(round));
      REQUIRE(room.send(snapshot).has_value());
      const auto heard = co_await quick.client.receive();
      REQUIRE((text(heard) == snapshot));
    }
    CHECK(slow.server.error() == errc::outbox_full);
  });
}

TEST_CASE("a lagging member gets the latest snapshot, and every ordinary message") {
  on_every_driver([]() -> task<> {
    auto ends = co_await connection_pair(u16_framing(), {}, {.receive_buffer = 4096});
    ends.client.set_limits({.inbox = 1024});
    audience room;
    const auto seat = room.join(ends.server);
    for (int round = 0; round < 2000; ++round) {
      room.send_latest(std::to_string(round) + std::string(1000, ' '));
      if (round % 100 == 0) room.send("event");
      if (round == 1000) ends.server.send_latest("own topic");
      co_await yield();
    }
    ends.server.close();

    lines heard;
    while (auto message = co_await ends.client.receive()) heard.emplace_back(*message);
    CHECK(heard.size() < 100);
    CHECK(std::ranges::count(heard, "event") == 20);
    CHECK(std::ranges::count(heard, "own topic") == 1);
    CHECK(heard.back().starts_with("1999 "));
  });
}
