// A chat room. Try it from two terminals with: nc 127.0.0.1 7000

#include "common/endpoint.hpp"
#include "common/plain_text.hpp"

using namespace cotick;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t longest_line = 4096;

/// The next line that is not blank.
task<result<std::string>> next_line(connection& guest) {
  for (;;) {
    const auto line = co_await guest.receive();
    if (!line) co_return line.error();
    std::string text = plain_text(*line);
    if (!text.empty()) co_return text;
  }
}

task<> session(connection guest, audience& room) {
  guest.send("What is your name?");
  const auto name = co_await within(1min, next_line(guest));
  if (!name) co_return;

  const auto seat = room.join(guest);
  room.send(fmt::format("* {} joined", name->substr(0, longest_line)));
  while (auto line = co_await next_line(guest)) {
    if (name->size() + line->size() > longest_line) {
      guest.send("* that line is too long");
    } else {
      room.send_except(guest, fmt::format("{}: {}", *name, *line));
    }
    co_await yield();  // Lets the outboxes drain, so that one fast talker cannot overfill everyone's.
  }
  if (stopping()) guest.send("* the server is shutting down");
  room.send_except(guest, fmt::format("* {} left", name->substr(0, longest_line)));
}

task<> server(const endpoint& where) {
  audience room;
  co_await serve(where.listen(), line_framing(), [&room](connection guest) { return session(std::move(guest), room); });
}

}  // namespace

int main(int argc, char** argv) {
  flags command_line("A chat server");
  endpoint where(command_line, 7000);
  return command_line.run(argc, argv, [&] { run(server(where), {.stop_on_signals = true}); });
}
