// Sends every message back. One handler serves every framing.

#include "common/endpoint.hpp"

#if COTICK_HAS_WEBSOCKET
#include <cotick/websocket/websocket.hpp>
#endif

using namespace cotick;

namespace {

task<> echo(connection peer) {
  while (auto message = co_await peer.receive()) {
    const result<> written = co_await peer.write(*message, peer.received_kind());
    if (!written) break;
  }
  if (peer.error()) fmt::print(stderr, "{}: {}\n", peer.peer_address().to_string(), peer.error().message());
  co_await peer.flush();
}

#if COTICK_HAS_WEBSOCKET
task<> upgrade(tcp_stream stream) {
  auto accepted = co_await websocket::accept(std::move(stream));
  if (accepted) co_await echo(std::move(accepted->peer));
}
#endif

task<> server(const endpoint& where, const std::string& format) {
  if (format == "websocket") {
#if COTICK_HAS_WEBSOCKET
    co_return co_await serve(where.listen(), upgrade);
#else
    throw std::runtime_error("cotick was built without WebSocket");
#endif
  }
  framing& prefixed = format == "u16" ? u16_framing() : u32_framing();
  framing& chosen = format == "line" ? line_framing() : prefixed;
  co_await serve(where.listen(), chosen, echo);
}

}  // namespace

int main(int argc, char** argv) {
  flags command_line("An echo server for whole messages");
  endpoint where(command_line, 7000);
  std::string format = "line";
  command_line.add("--framing", format, {"line", "u16", "u32", "websocket"}, "How messages are delimited");
  return command_line.run(argc, argv, [&] { run(server(where, format), {.stop_on_signals = true}); });
}
