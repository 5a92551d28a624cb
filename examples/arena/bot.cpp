#include "arena/bot.hpp"

#include <fmt/format.h>

#include <random>

#include "arena/protocol.hpp"

using namespace cotick;
using namespace std::chrono_literals;

namespace arena {
namespace {

constexpr int moves_per_mark = 10;

task<> steer(connection& server, std::minstd_rand& dice) {
  const auto direction = [&dice] { return static_cast<int>(dice() % 3) - 1; };
  co_await sleep_ticks(static_cast<std::int64_t>(dice() % 10));
  ticker moves(100ms);
  for (int mark = 1;; ++mark) {
    const int across = direction();
    const std::string move = fmt::format("move\t{}\t{}", across, direction());
    server.send(fmt::format("mark\t{}", mark));
    for (int repeat = 0; repeat < moves_per_mark; ++repeat) {
      server.send(move);
      co_await moves.next();
    }
  }
}

/// Returns why the session ended.
task<std::string> watch(connection& server, bot_record& record) {
  int last_frame = 0;
  int last_mark = 0;
  for (;;) {
    const auto message = co_await within(30s, server.receive());
    if (!message) co_return message.error().message();
    fields parts(*message);
    const std::string_view kind = parts.next();
    if (kind == "state") {
      const int frame = parts.next_number();
      ++(frame > std::exchange(last_frame, frame) ? record.snapshots : record.faults);
    } else if (kind == "mark") {
      ++(parts.next_number() == ++last_mark ? record.marks : record.faults);
    } else if (kind == "ping") {
      server.send("pong");
    } else if (kind == "bye") {
      co_return std::string(parts.next());
    }
  }
}

task<std::string> play_once(address where, int number, std::minstd_rand& dice, bot_record& record) {
  auto stream = co_await connect(where);
  if (!stream) co_return "cannot connect: " + stream.error().message();
  connection server(std::move(*stream), u16_framing());
  server.send(fmt::format("join\tbot {}", number));
  task_group hands;
  hands.spawn(steer(server, dice));
  co_return co_await watch(server, record);
}

task<> misbehave_once(tcp_stream stream, std::minstd_rand& dice) {
  const auto trick = dice() % 4;
  if (trick == 0) {
    std::string rubbish(1 + dice() % 5000, '\0');
    for (char& byte : rubbish) byte = static_cast<char>(dice());
    stream.send(rubbish);
    co_return co_await sleep_for(1s);
  }

  // None of these three ever reads. With no time to close, the unread input makes their leaving a reset.
  stream.set_limits({.inbox = 1, .close_timeout = 0ms});
  connection server(std::move(stream), u16_framing());
  server.send("join\tpest");
  if (trick == 1) co_return co_await sleep_for(200ms);
  if (trick == 2) co_return co_await sleep_for(20s);
  const std::string flood = "mark\t" + std::string(500, 'x');
  for (int round = 0; round < 10'000 && server.is_open(); ++round) co_await server.write(flood);
}

}  // namespace

task<> play(address server, int number, bot_record& record) {
  std::minstd_rand dice(static_cast<unsigned>(number) + 1);
  for (;;) {
    record.last_disconnect = co_await play_once(server, number, dice, record);
    ++record.disconnects;
    co_await sleep_for(1s);
  }
}

task<> misbehave(address server, int number) {
  std::minstd_rand dice(static_cast<unsigned>(number) + 1);
  for (;;) {
    co_await sleep_ticks(static_cast<std::int64_t>(dice() % 200));
    auto stream = co_await connect(server);
    if (stream) co_await within(30s, misbehave_once(std::move(*stream), dice));
  }
}

}  // namespace arena
