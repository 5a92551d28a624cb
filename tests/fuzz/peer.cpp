// A peer's bytes, cut into random pieces, through everything that parses them.

#include <cotick/cotick.hpp>
#include <cotick/redis/redis.hpp>
#include <cotick/websocket/websocket.hpp>

#include "fuzz/fuzz_input.hpp"

using namespace cotick;
using namespace std::chrono_literals;

namespace {

constexpr std::string_view upgrade =
    "GET / HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";

enum class target : std::uint8_t { line, u16, u32, request, headers, frames, response, redis_reply, redis_news, count };

/// Returns all the messages and the final error, joined.
task<std::string> drain(connection peer) {
  peer.set_limits({.message = 300});
  std::string seen;
  for (;;) {
    const auto message = co_await peer.receive();
    if (!message) co_return seen + message.error().message();
    if (message->size() > 300) throw std::logic_error("a message passed the limit");
    seen.append(*message).append("|");
  }
}

task<> talk_to_redis(target chosen) {
  if (chosen == target::redis_reply) {
    redis::client client;
    co_await within(1s, all(client.command("GET", "a"), client.command("GET", "b")));
  } else {
    redis::subscriber news;
    co_await within(1s, all(news.subscribe("a"), news.receive(), news.receive()));
  }
}

task<std::string> parse(target chosen, std::string wire) {
  listener door = listen(address::loopback(6379)).value();
  task_group peer;
  peer.spawn([&]() -> task<> {
    auto stream = co_await door.accept();
    co_await sleep_ticks(1);
    stream->send(wire);
  });
  if (chosen >= target::redis_reply) co_await talk_to_redis(chosen);
  if (chosen >= target::redis_reply) co_return "";

  auto dialled = co_await connect(door.local_address());
  tcp_stream stream = std::move(dialled).value();
  if (chosen <= target::u32) {
    const std::array formats{&line_framing(), &u16_framing(), &u32_framing()};
    co_return co_await drain(connection(std::move(stream), *formats.at(static_cast<std::size_t>(chosen))));
  }
  if (chosen == target::response) {
    co_await websocket::connect(std::move(stream), "h");
    co_return "";
  }
  auto accepted = co_await websocket::accept(std::move(stream));
  if (!accepted) co_return "";
  co_return co_await drain(std::move(accepted->peer));
}

}  // namespace

void fuzz(fuzz_input& input) {
  const auto chosen = static_cast<target>(input(static_cast<std::uint64_t>(target::count)));
  const std::uint64_t seed = input(256);
  std::string wire(chosen == target::headers || chosen == target::frames ? upgrade : "");
  if (chosen >= target::redis_reply) wire = "+PONG\r\n";
  wire.append(chosen == target::frames ? "\r\n" : "").append(input.rest);
  static_cast<void>(address::parse(input.rest));

  const std::string whole = simulation(seed).run(parse(chosen, wire));
  const std::string in_pieces = simulation(seed, {.jitter = 10ms, .short_io = 1}).run(parse(chosen, wire));
  if (whole != in_pieces) throw std::logic_error("how the bytes were cut changed what they mean");
}
