// The TLS and WebSocket code of docs/modules.md.

#include <cotick/tls/tls.hpp>
#include <cotick/websocket/websocket.hpp>

#include "manual/room.hpp"

using namespace manual;

namespace {

task<> browser_session(tcp_stream stream, tls::context identity, room& home) {
  auto secured = co_await tls::accept(std::move(stream), identity);
  if (!secured) co_return;
  auto accepted = co_await websocket::accept(std::move(*secured));
  if (accepted) co_await session(std::move(accepted->peer), home);
}

task<std::optional<http::response>> check_ticket(const http::request& asked) {
  std::optional<http::response> refusal;
  if (asked.query != "ticket=valid") refusal = {.status = 403, .body = "log in first\n"};
  co_return refusal;
}

const websocket::server_options guarded{.on_upgrade = check_ticket};

}  // namespace

TEST_CASE("the manual's browser session plays over TLS, and says that it is going away at a shutdown") {
  on_every_driver([]() -> task<> {
    const std::filesystem::path folder = CERTIFICATES;
    const auto identity = tls::context::server(folder / "certificate.pem", folder / "key.pem");
    const auto trust = tls::context::client(folder / "certificate.pem");
    room home;
    listener door = listen(address::loopback()).value();
    task_group server;
    server.spawn(serve(door, [&](tcp_stream stream) { return browser_session(std::move(stream), identity, home); }));

    auto plain = co_await connect(door.local_address());
    auto secured = co_await tls::connect(std::move(plain).value(), trust, "localhost");
    auto upgraded = co_await websocket::connect(std::move(secured).value(), "localhost", "/");
    connection player = std::move(upgraded).value();
    const std::string heard = co_await wave(player);
    CHECK(heard == "knight waves");

    request_stop();
    co_await server.join();
    co_await player.receive();
    CHECK(websocket::peer_closure(player).value_or(websocket::closure{}).code == 1001);
  });
}

TEST_CASE("the manual's hook lets in only those with a ticket") {
  on_every_driver([]() -> task<> {
    listener door = listen(address::loopback()).value();
    const auto handler = [](tcp_stream stream) -> task<> { co_await websocket::accept(std::move(stream), guarded); };
    task_group server;
    server.spawn(serve(door, handler));
    for (const bool has_ticket : {false, true}) {
      auto plain = co_await connect(door.local_address());
      const std::string target = has_ticket ? "/?ticket=valid" : "/";
      const auto upgraded = co_await websocket::connect(std::move(plain).value(), "localhost", target);
      CHECK(upgraded.has_value() == has_ticket);
    }
    request_stop();
    co_await server.join();
  });
}
