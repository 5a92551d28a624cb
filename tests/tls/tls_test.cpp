#include <cotick/tls/tls.hpp>

#include <openssl/ssl.h>

#include <list>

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

/// OpenSSL by itself over a plain stream, for what `tls::connect` does not offer.
class bare_client {
 public:
  bare_client(tcp_stream stream, const tls::context& trust)
      : stream_(std::move(stream)), ssl_(SSL_new(trust.native_handle()), SSL_free) {
    SSL_set_bio(ssl(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_connect_state(ssl());
  }

  SSL* ssl() const { return ssl_.get(); }
  tcp_stream& stream() { return stream_; }

  void send_output() {
    std::string wire(BIO_ctrl_pending(SSL_get_wbio(ssl())), '\0');
    BIO_read(SSL_get_wbio(ssl()), wire.data(), static_cast<int>(wire.size()));
    stream_.send(wire);
  }

  /// Shakes hands if need be, and gives whether a byte came.
  task<bool> await_byte() {
    for (char byte = 0; SSL_read(ssl(), &byte, 1) != 1;) {
      send_output();
      const auto arrived = co_await stream_.read_some();
      if (!arrived) co_return false;
      BIO_write(SSL_get_rbio(ssl()), arrived->data(), static_cast<int>(arrived->size()));
    }
    co_return true;
  }

 private:
  tcp_stream stream_;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
};

task<result<tcp_stream>> accept_and_greet(tcp_stream stream, tls::context identity) {
  auto secured = co_await tls::accept(std::move(stream), identity);
  if (secured) secured->send("!");
  co_return secured;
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
    ends = co_await shake_hands("localhost.");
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

TEST_CASE("a client may trust an intermediate alone") {
  simulate([]() -> task<> {
    auto ends = co_await stream_pair();
    const auto trust = tls::context::client(file("intermediate.pem"));
    const auto identity = tls::context::server(file("issued.pem"), file("key.pem"));
    const outcome shaken = co_await all(tls::connect(std::move(ends.client), trust, "localhost"),
                                        tls::accept(std::move(ends.server), identity));
    CHECK(std::get<0>(shaken).error().message() == std::error_code{}.message());
  });
}

TEST_CASE("a client with a certificate of its own can resume its session") {
  simulate([]() -> task<> {
    const auto identity = tls::context::server(file("certificate.pem"), file("key.pem"));
    SSL_CTX_load_verify_locations(identity.native_handle(), file("certificate.pem").c_str(), nullptr);
    SSL_CTX_set_verify(identity.native_handle(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    const auto own = tls::context::server(file("certificate.pem"), file("key.pem"));

    std::list<bare_client> visits;
    for (const bool resumes : {false, true}) {
      auto ends = co_await stream_pair();
      bare_client& client = visits.emplace_back(std::move(ends.client), own);
      if (resumes) SSL_set_session(client.ssl(), SSL_get_session(visits.front().ssl()));
      const auto shaken = co_await all(client.await_byte(), accept_and_greet(std::move(ends.server), identity));
      CHECK(std::get<0>(shaken));
      CHECK((SSL_session_reused(client.ssl()) == 1) == resumes);
    }
  });
}

TEST_CASE("a flood of key updates is taken a few at a time, and the data and the end behind it arrive") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair();
    bare_client client(std::move(ends.client), tls::context::client(file("certificate.pem")));
    const auto identity = tls::context::server(file("certificate.pem"), file("key.pem"));
    auto shaken = co_await all(client.await_byte(), accept_and_greet(std::move(ends.server), identity));
    for (int update = 0; update < 4000; ++update) {
      SSL_key_update(client.ssl(), SSL_KEY_UPDATE_NOT_REQUESTED);
      SSL_do_handshake(client.ssl());
    }
    SSL_write(client.ssl(), "data", 4);
    client.send_output();
    client.stream().shutdown_output();

    const auto seen = co_await read_to_end(std::get<1>(shaken).value());
    CHECK(seen.first == "data");
    CHECK(seen.second == tls::errc::closed_abruptly);
    CHECK(statistics().inputs_deferred >= 400);
  });
}

TEST_CASE("a player is served between the handshakes of a crowd") {
  on_real_drivers([]() -> task<> {
    const auto identity = tls::context::server(file("certificate.pem"), file("key.pem"));
    const auto trust = tls::context::client(file("certificate.pem"));
    auto player = co_await connection_pair(line_framing());
    std::list<two_ends<tcp_stream>> crowd;
    while (crowd.size() < 200) crowd.push_back(co_await stream_pair());

    std::size_t shaken = 0;
    task_group handshakes;
    for (auto& ends : crowd) {
      handshakes.spawn([&]() -> task<> {
        const outcome both = co_await all(tls::connect(std::move(ends.client), trust, "localhost", 1min),
                                          tls::accept(std::move(ends.server), identity, 1min));
        if (std::get<0>(both) && std::get<1>(both)) ++shaken;
      });
    }
    int exchanges = 0;
    for (; !handshakes.empty(); ++exchanges) {
      player.client.send("move");
      co_await player.server.receive();
    }
    CHECK(shaken == crowd.size());
    CHECK(exchanges > 15);
  });
}

TEST_CASE("handshakes that are left unfinished count against the budget") {
  simulate(
      []() -> task<> {
        const auto identity = tls::context::server(file("certificate.pem"), file("key.pem"));
        std::list<two_ends<tcp_stream>> crowd;
        int dropped = 0;
        task_group handshakes;
        while (crowd.size() < 20) {
          auto& ends = crowd.emplace_back(co_await stream_pair());
          ends.client.send(std::string_view("\x16\3\1\0\4\1\1\xff\xff", 9));
          handshakes.spawn([&ends, &identity, &dropped]() -> task<> {
            const auto failure = co_await tls::accept(std::move(ends.server), identity);
            if (failure.error() == errc::over_budget) ++dropped;
          });
        }
        co_await handshakes.join();
        CHECK(dropped >= 17);
      },
      {.buffer_budget = 1 << 20});
}
