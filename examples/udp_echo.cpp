// Sends every datagram back. Try it with: nc -u 127.0.0.1 7000

#include "common/endpoint.hpp"

using namespace cotick;

namespace {

task<> echo(address local) {
  udp_socket socket = udp_socket::bind(local).value_or_throw("cannot listen on " + local.to_string());
  endpoint::announce(socket.local_address());
  while (auto arrived = co_await socket.receive_from()) socket.send_to(arrived->bytes, arrived->sender);
}

}  // namespace

int main(int argc, char** argv) {
  flags command_line("A UDP echo server");
  endpoint where(command_line, 7000);
  return command_line.run(argc, argv, [&] { run(echo(where.address()), {.stop_on_signals = true}); });
}
