#include <dlfcn.h>
#include <netdb.h>

#include "redis/redis_server.hpp"

/// The system's resolver, and one name with two addresses.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones.
extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints, addrinfo** found) {
  const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
  if (std::string_view(host) != "two.test" || (hints->ai_flags & AI_NUMERICHOST) != 0)
    return real(host, service, hints, found);
  const int status = real("127.0.0.2", service, hints, found);
  return status != 0 ? status : real("127.0.0.1", service, hints, &(*found)->ai_next);
}

TEST_CASE("a client reaches the second address of a name whose first is silent") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    const listener silent = listen(*address::parse("127.0.0.2", server.where.port)).value();
    redis::client client({.host = "two.test", .port = server.where.port, .connect_timeout = 500ms});
    const auto reply = co_await client.command("ECHO", "second");
    CHECK(reply.value().text == "second");
  });
}

TEST_CASE("when its server becomes a replica, a client connects anew and finds the primary") {
  on_real_drivers([]() -> task<> {
    redis_server old_primary;
    redis_server new_primary;
    co_await old_primary.start();
    co_await new_primary.start();

    // It stands for a name that moves: connections that it has already made stay where they are.
    std::uint16_t target = old_primary.where.port;
    const auto pump = [](tcp_stream& from, tcp_stream& to) -> task<> {
      while (auto bytes = co_await from.read_some()) to.send(*bytes);
    };
    const auto forward = [&](tcp_stream near) -> task<> {
      auto far = co_await connect(address::loopback(target));
      co_await race(pump(near, far.value()), pump(*far, near));
    };
    listener name = listen(address::loopback()).value();
    task_group forwarder;
    forwarder.spawn(serve(name, forward));

    redis::client client({.port = name.local_address().port()});
    co_await client.command("REPLICAOF", "127.0.0.1", redis_server::free_port());
    target = new_primary.where.port;
    const auto in_flight = co_await all(client.command("INCR", "gold"), client.command("ECHO", "answered"));
    CHECK(std::get<0>(in_flight).error_text().starts_with("READONLY"));
    CHECK(std::get<1>(in_flight).value().text == "answered");
    const auto next = co_await client.command("INCR", "gold");
    CHECK(next.value().integer == 1);

    // The same again, found by one of the connections that blocking commands have left idle.
    co_await all(client.command("BLPOP", "none", 0.01), client.command("BLPOP", "none", 0.01));
    co_await client.command("REPLICAOF", "127.0.0.1", redis_server::free_port());
    redis::client admin(old_primary.where);
    co_await admin.command("REPLICAOF", "NO", "ONE");
    target = old_primary.where.port;
    const auto stale = co_await client.command("BLPOP", "none", 0.01);
    CHECK(stale.error_text().starts_with("READONLY"));
    const auto fresh = co_await all(client.command("BLPOP", "none", 0.01), client.command("INCR", "gold"));
    CHECK(std::get<0>(fresh).has_value());
    CHECK(std::get<1>(fresh).has_value());
  });
}

TEST_CASE("a subscription that meets a full server is made later") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    redis::client admin(server.where);
    co_await admin.command("CONFIG", "SET", "maxclients", 1);
    redis::subscriber news(server.where);
    const auto early = co_await news.subscribe("news");
    CHECK(!early);

    co_await admin.command("CONFIG", "SET", "maxclients", 100);
    co_await until([&] { return news.connected(); });
    co_await news.subscribe("behind it");
    const auto listeners = co_await admin.publish("news", "heard");
    CHECK(listeners.value().integer == 1);
  });
}

TEST_CASE("when one channel is revoked the other goes on, and the first comes back once it is allowed") {
  const auto logged = log_of([] {
    on_real_drivers([]() -> task<> {
      redis_server server;
      co_await server.start();
      redis::client admin(server.where);
      co_await admin.command("ACL", "SETUSER", "game", "on", ">secret", "+@all", "resetchannels", "&a", "&b");
      redis::options as_game = server.where;
      as_game.username = "game";
      as_game.password = "secret";
      redis::subscriber news(as_game);
      co_await all(news.subscribe("a"), news.subscribe("b"));

      const auto await_message_on = [&](const char* channel) -> task<std::string> {
        for (int attempt = 0; attempt < 1000; ++attempt) {
          co_await admin.publish(channel, "hello");
          const auto heard = co_await within(10ms, news.receive());
          if (heard && heard->channel == channel) co_return heard->payload;
        }
        co_return "nothing";
      };
      co_await admin.command("ACL", "SETUSER", "game", "resetchannels", "&b");
      std::string heard = co_await await_message_on("b");
      CHECK(heard == "hello");
      co_await admin.command("ACL", "SETUSER", "game", "&a");
      heard = co_await await_message_on("a");
      CHECK(heard == "hello");
      CHECK(news.connections_made() == 2);
    });
  });
  CHECK(contains(logged.at(0).text, "Redis refuses the channel a"));
}
