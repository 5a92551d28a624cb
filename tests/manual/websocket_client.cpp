#include <iostream>

#include <cotick/cotick.hpp>
#include <cotick/websocket/websocket.hpp>

using namespace cotick;

task<> greet(std::uint16_t port) {
  auto stream = co_await connect("localhost", port);
  auto upgraded = co_await websocket::connect(std::move(stream).value(), "localhost", "/greet");
  connection server = std::move(upgraded).value();

  server.send("hello", message_kind::text);
  while (auto reply = co_await server.receive()) std::cout << *reply << '\n';
  if (const auto why = websocket::peer_closure(server)) std::cout << "closed with " << why->code << '\n';
}

int main(int argc, char** argv) { run(greet(static_cast<std::uint16_t>(argc > 1 ? std::stoi(argv[1]) : 7000))); }
