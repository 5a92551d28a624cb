// The code of docs/peers.md.

#include "manual/room.hpp"

using namespace manual;

namespace {

task<> public_server(address where, room& home) {
  const listen_options behind_proxy{.limits = {.message = 4096, .messages_per_second = 100}, .proxy_protocol = true};
  listener door = listen(where, behind_proxy).value();
  const auto handler = [&home](connection player) { return session(std::move(player), home); };
  co_await serve(door, line_framing(), handler, {.max_connections_per_address = 16});
}

task<> relay_chat(connection& player, audience& everyone) {
  rate_limit allowed(2, 5);  // Two a second, and five at once.
  while (auto line = co_await player.receive()) allowed.try_take() ? everyone.send(*line) : player.send("slow down");
}

}  // namespace

TEST_CASE("the manual's public server plays with a client behind a proxy") {
  on_every_driver([]() -> task<> {
    const address where = listen(address::loopback()).value().local_address();
    room home;
    task_group server;
    server.spawn(public_server(where, home));
    co_await yield();
    connection player = co_await dial(where);
    player.send("PROXY TCP4 192.0.2.1 192.0.2.2 1000 7000\r");
    const std::string heard = co_await wave(player);
    CHECK(heard == "knight waves");
    request_stop();
    co_await server.join();
  });
}

TEST_CASE("the manual's chat relays a burst, and then says to slow down") {
  simulate([]() -> task<> {
    auto ends = co_await connection_pair(line_framing());
    audience everyone;
    const auto seat = everyone.join(ends.server);
    for (int line = 0; line < 6; ++line) ends.client.send("hi");
    task_group server;
    server.spawn(relay_chat(ends.server, everyone));
    lines heard;
    while (heard.size() < 6) heard.push_back(text(co_await ends.client.receive()));
    CHECK(heard == lines{"hi", "hi", "hi", "hi", "hi", "slow down"});
    request_stop();
    co_await server.join();
  });
}
