#include <cotick/tls/tls.hpp>

#include "support.hpp"

namespace {

std::filesystem::path file(const char* name) { return std::filesystem::path(CERTIFICATES) / name; }

using outcome = std::tuple<result<tcp_stream>, result<tcp_stream>>;

/// Gives the client's end, then the server's.
task<outcome> shake_hands(std::string host, const char* certificate = "certificate.pem", bool trusted = true) {
  auto ends = co_await stream_pair();
  const auto trust = trusted ? tls::context::client(file(certificate)) : tls::context::client();
  const auto identity = tls::context::server(file(certificate), file("key.pem"));
  co_return co_await all(tls::connect(std::move(ends.client), trust, host),
                         tls::accept(std::move(ends.server), identity));
}

}  // namespace

TEST_CASE("messages of any size cross TLS whole, and its end is clean") {
  const scenario exchange = []() -> task<> {
    auto ends = co_await shake_hands("localhost");
    connection client(std::move(std::get<0>(ends)).value(), u32_framing());
    connection server(std::move(std::get<1>(ends)).value(), u32_framing());
    for (const std::size_t size : {0U, 1U, 16'384U, 100'000U, 1U << 20}) {
      const std::string message = pattern(size);
      client.send(message);
      const auto there = co_await server.receive();
      server.send(there.value());
      const auto back = co_await client.receive();
      REQUIRE((text(back) == message));
    }
    client.shutdown_output();
    const auto end = co_await server.receive();
    CHECK(end.error() == errc::end_of_stream);
    server.send("last");
    server.close();
    const auto last = co_await client.receive();
    CHECK(text(last) == "last");
  };
  on_every_driver(exchange);
  SUBCASE("in scraps") { simulation(2, {.latency = 10ms, .short_io = 0.9}).run(exchange()); }
}

TEST_CASE("the client checks the chain, the dates and the host") {
  simulate([]() -> task<> {
    const auto complaint = [](const outcome& ends) { return std::get<0>(ends).error().message(); };
    outcome ends = co_await shake_hands("127.0.0.1");
    CHECK(std::get<0>(ends).has_value());
    ends = co_await shake_hands("other.example");
    CHECK(complaint(ends) == "the peer's certificate was refused: hostname mismatch");
    CHECK(contains(std::get<1>(ends).error().message(), "bad certificate"));
    ends = co_await shake_hands("127.0.0.2");
    CHECK(contains(complaint(ends), "IP address mismatch"));
    ends = co_await shake_hands("localhost", "expired.pem");
    CHECK(contains(complaint(ends), "certificate has expired"));
    ends = co_await shake_hands("localhost", "certificate.pem", false);
    CHECK(contains(complaint(ends), "self-signed certificate"));
    ends = co_await shake_hands("");
    CHECK(!std::get<0>(ends).has_value());
  });
}

TEST_CASE("a plain-text client and a silent one each get a clear error") {
  simulate([]() -> task<> {
    const auto identity = tls::context::server(file("certificate.pem"), file("key.pem"));
    for (const std::string_view sent : {"GET / HTTP/1.1\r\n\r\n", "hello there\n", ""}) {
      auto ends = co_await stream_pair();
      ends.client.send(sent);
      const auto refused = co_await tls::accept(std::move(ends.server), identity);
      CHECK(refused.error().message() == (sent.empty() ? "timed out" : "the peer does not speak TLS"));
    }
  });
}

TEST_CASE("a certificate that cannot be loaded is named") {
  CHECK_THROWS_WITH(tls::context::server("absent.pem", file("key.pem")),
                    "cannot load the certificate absent.pem: No such file or directory");
  CHECK_THROWS_WITH(tls::context::server(file("certificate.pem"), file("certificate.pem")),
                    doctest::Contains("cannot load the private key"));
}
