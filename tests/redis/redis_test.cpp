#include <cotick/features.hpp>

#include "redis/redis_server.hpp"

using namespace std::string_literals;

TEST_CASE("Redis commands take bytes and numbers, and give every kind of reply") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    redis::client client(server.where);
    const std::string tricky = "a b\r\nDEL x\r\n%s\0"s + pattern(3 << 20);

    auto reply = co_await client.command("SET", "key with spaces", tricky);
    CHECK(reply.value().type == redis::reply::kind::status);
    reply = co_await client.command("GET", "key with spaces");
    CHECK((reply.value().text == tricky));
    reply = co_await client.command("INCRBY", "count", -5);
    CHECK(reply.value().integer == -5);
    reply = co_await client.command("GET", "missing");
    CHECK(reply.value().type == redis::reply::kind::nil);
    reply = co_await client.command("EVAL", "return {1, {ARGV[1], {}}, 'last'}", 0, 2.5);
    CHECK(reply.value().elements.at(1).elements.at(0).text == "2.5");
    CHECK(reply.value().elements.at(2).text == "last");

    reply = co_await client.command("EXPIRE", "count", 100000.0);
    CHECK(reply.value().integer == 1);
    reply = co_await client.command("ZINCRBY", "scores", 1e300, "huge");
    CHECK(std::stod(reply.value().text) == 1e300);

    reply = co_await client.command("LPUSH", "count", "");
    CHECK(reply.error() == redis::errc::command_failed);
    CHECK(client.last_error().starts_with("WRONGTYPE"));
    reply = co_await client.command("subscribe", "news");
    CHECK(reply.error() == redis::errc::not_one_reply);
  });
}

TEST_CASE("pipelined commands keep their order, and a cancelled one never shifts later replies") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    redis::client client(server.where);
    std::vector<task<result<redis::reply>>> commands;
    while (commands.size() < 2000) commands.push_back(client.command("INCR", "count"));
    const auto replies = co_await all(std::move(commands));
    for (std::size_t index = 0; index < replies.size(); ++index) REQUIRE(replies[index].value().integer == index + 1);

    const auto abandoned = co_await within(20ms, client.command("WAIT", 1, 200));
    CHECK(abandoned.error() == errc::timed_out);
    const auto next = co_await client.command("ECHO", "mine");
    CHECK(next.value().text == "mine");
  });
}

TEST_CASE("a Redis client logs in, and says why it cannot") {
  on_real_drivers([]() -> task<> {
    redis_server server("secret");
    redis::client early(server.where);
    const auto absent = co_await early.command("PING");
    CHECK(absent.error() == std::errc::connection_refused);

    co_await server.start();
    server.where.database = 3;
    redis::client good(server.where);
    const auto info = co_await good.command("CLIENT", "INFO");
    CHECK(contains(info.value().text, "db=3"));

    server.where.password = "wrong";
    redis::client bad(server.where);
    const auto refused = co_await bad.command("PING");
    CHECK(refused.error() == redis::errc::login_refused);
    CHECK(refused.error_text().starts_with("WRONGPASS"));
    CHECK(bad.last_error().starts_with("WRONGPASS"));
  });
}

TEST_CASE("when Redis restarts, commands in flight fail and are not resent, and subscriptions come back") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    redis::client client(server.where);
    redis::subscriber news(server.where);
    co_await all(news.subscribe("kept"), news.subscribe("dropped"), client.command("PING"));
    news.unsubscribe("dropped");

    timer crash;
    crash.start(50ms, [&] { server.process.reset(); });
    const auto in_flight = co_await all(client.command("WAIT", 1, 0), client.command("INCR", "count"));
    CHECK(std::get<1>(in_flight).error() == redis::errc::connection_lost);

    co_await server.start();
    co_await until([&] { return client.connected() && news.connected(); });
    const auto count = co_await client.command("GET", "count");
    CHECK(count.value().type == redis::reply::kind::nil);
    co_await news.subscribe("other");
    co_await client.publish("dropped", "unheard");
    for (int number = 0; number < 3000; ++number) co_await client.publish("kept", std::to_string(number));
    const auto behind_the_backlog = co_await news.subscribe("late");
    CHECK(behind_the_backlog.has_value());
    for (int number = 0; number < 3000; ++number) {
      const auto heard = co_await news.receive();
      REQUIRE(heard.value().payload == std::to_string(number));
    }
    CHECK(news.connections_made() == 2);
  });
}

TEST_CASE("a Redis that is merely idle is kept, and one that has gone silent is given up on") {
  on_real_drivers([]() -> task<> {
    redis_server server;
    co_await server.start();
    server.where.silence_limit = 250ms;
    redis::client client(server.where);
    redis::subscriber news(server.where);
    co_await all(news.subscribe("quiet"), sleep_for(600ms));
    CHECK(news.connections_made() == 1);

    if (server.process) server.process->signal(SIGSTOP);
    const auto unanswered = co_await client.command("PING");
    CHECK(unanswered.error() == redis::errc::connection_lost);
  });
}

TEST_CASE("a server that is not Redis, and a client that is destroyed, give errors") {
  simulate([]() -> task<> {
    listener door = listen(address::loopback(6379)).value();
    auto client = std::make_unique<redis::client>();
    auto impostor = co_await door.accept();
    timer later;
    later.start(50ms, [&] { impostor->send("HTTP/1.1 400 Bad Request\r\n"); });
    const auto confused = co_await client->command("PING");
    CHECK(confused.error() == redis::errc::bad_reply);

    later.start(1s, [&] { client.reset(); });
    const auto orphaned = co_await client->command("PING");
    CHECK(orphaned.error() == errc::closed);
  });
}

#if COTICK_HAS_TLS
TEST_CASE("a client and a subscriber speak TLS to Redis, and check its certificate") {
  on_real_drivers([]() -> task<> {
    const std::string folder = CERTIFICATES;
    const std::uint16_t secure_port = redis_server::free_port();
    redis_server server("secret");
    server.more_settings = {
        "--tls-port",     std::to_string(secure_port), "--tls-cert-file",    folder + "/certificate.pem",
        "--tls-key-file", folder + "/key.pem",         "--tls-auth-clients", "no"};
    co_await server.start();
    redis::options where = server.where;
    where.port = secure_port;
    where.tls = tls::context::client(folder + "/certificate.pem");
    redis::client client(where);
    redis::subscriber news(where);
    co_await until([&] { return client.connected() && news.connected(); });
    co_await news.subscribe("news");
    const std::string long_news = pattern(1 << 20);
    co_await client.publish("news", long_news);
    const auto heard = co_await news.receive();
    CHECK((heard.value().payload == long_news));

    where.tls = tls::context::client();
    redis::client wary(where);
    const auto refused = co_await wary.command("PING");
    CHECK(contains(refused.error().message(), "self-signed certificate"));
  });
}
#endif
