// A chat room. Try it from two terminals with: nc 127.0.0.1 7000

#include "common/endpoint.hpp"
#include "common/plain_text.hpp"

using namespace cotick;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t longest_line = 4096;
constexpr std::size_t longest_name = 64;
constexpr auto idle_limit = 30min;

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
  if (name->size() > longest_name) {
    guest.send("* that name is too long");
    co_return;
  }

  const auto seat = room.join(guest);
  room.send(fmt::format("* {} joined", *name));
  while (auto line = co_await within(idle_limit, next_line(guest))) {
    if (line->size() > longest_line) {
      guest.send("* that line is too long");
    } else {
      room.send_except(guest, fmt::format("{}: {}", *name, *line));
    }
  }
  guest.send(stopping() ? "* the server is shutting down" : "* goodbye");
  room.send_except(guest, fmt::format("* {} left", *name));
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
