#include <cotick/websocket/websocket.hpp>

#include "support.hpp"

using namespace std::string_literals;

namespace {

/// The key and its answer are the example of RFC 6455, section 1.3.
std::string upgrade_request(const std::string& more_headers = "", const std::string& host = "game.example:80") {
  return "GET /play?room=3 HTTP/1.1\r\nhost: " + host +
         "\r\nUPGRADE: WebSocket\r\nConnection: keep-alive, Upgrade\r\n"
         "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n" +
         more_headers + "\r\n";
}

/// A client's frame with a mask of zeros.
std::string frame(unsigned char first_byte, const std::string& payload) {
  return std::string{static_cast<char>(first_byte), static_cast<char>(0x80 | payload.size()), 0, 0, 0, 0} + payload;
}

struct transcript {
  std::error_code handshake;
  lines received;  // Each message, then what ended the input.
  std::string head;
  std::string frames;
};

/// Sends `wire` to a server that takes messages of up to 8 bytes, and records both sides.
task<transcript> converse(std::string wire, const websocket::server_options& options) {
  const stream_limits limits{.message = 8};
  auto ends = co_await stream_pair(limits);
  ends.client.send(wire);
  ends.client.shutdown_output();
  transcript seen;
  {
    auto accepted = co_await websocket::accept(std::move(ends.server), options);
    seen.handshake = accepted.error();
    for (bool open = accepted.has_value(); open;) {
      const auto message = co_await accepted->peer.receive();
      seen.received.push_back(text(message));
      open = message.has_value();
    }
  }
  const auto answer = co_await read_to_end(ends.client);
  const std::size_t head_size = std::min(answer.first.find("\r\n\r\n"), answer.first.size() - 4) + 4;
  seen.head = answer.first.substr(0, head_size);
  seen.frames = answer.first.substr(head_size);
  co_return seen;
}

transcript conversation(const std::string& wire, const websocket::server_options& options = {}) {
  const transcript whole = simulation(1).run(converse(wire, options));
  const transcript in_scraps = simulation(1, {.jitter = 30ms, .short_io = 1}).run(converse(wire, options));
  CHECK(whole.received == in_scraps.received);
  CHECK(whole.head == in_scraps.head);
  return whole;
}

std::string close_frame(int code) { return "\x88\x02"s + static_cast<char>(code >> 8) + static_cast<char>(code); }

}  // namespace

TEST_CASE("a WebSocket carries text and binary both ways, with the path, the headers and the close code") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair();
    const websocket::client_options asking{.headers = {{"X-Token", "abc"}, {"Sec-WebSocket-Protocol", "v1, v2"}}};
    const websocket::server_options offering{.subprotocols = {"v3", "v2"}};
    auto shaken = co_await all(websocket::connect(std::move(ends.client), "localhost", "/play?room=3", asking),
                               websocket::accept(std::move(ends.server), offering));
    connection& client = std::get<0>(shaken).value();
    websocket::accepted& server = std::get<1>(shaken).value();
    CHECK(server.upgrade.path == "/play");
    CHECK(server.upgrade.query == "room=3");
    CHECK((server.upgrade.header("x-token") == "abc"));
    CHECK(server.subprotocol == "v2");

    websocket::ping(client);
    for (const std::size_t size : {0U, 125U, 126U, 65'536U, 1U << 20}) {
      const auto kind = size % 2 == 0 ? message_kind::binary : message_kind::text;
      const std::string message = kind == message_kind::text ? std::string(size, 't') : pattern(size);
      client.send(message, kind);
      const auto there = co_await server.peer.receive();
      server.peer.send(there.value(), server.peer.received_kind());
      const auto back = co_await client.receive();
      REQUIRE((text(back) == message));
      REQUIRE(client.received_kind() == kind);
    }
    CHECK(websocket::pongs_received(client) == 1);
    CHECK(server.peer.send("\xff", message_kind::text).error() == errc::malformed_message);

    CHECK(websocket::close(server.peer, 1005).error() == std::errc::invalid_argument);
    websocket::close(server.peer, 4001, "kicked");
    const auto end = co_await client.receive();
    CHECK(end.error() == errc::end_of_stream);
    const websocket::closure why = websocket::peer_closure(client).value_or(websocket::closure{});
    CHECK(why.code == 4001);
    CHECK(why.reason == "kicked");
  });
}

TEST_CASE("fragments are joined around a ping, and frames may follow the request at once") {
  const transcript seen =
      conversation(upgrade_request() + frame(0x01, "he") + frame(0x89, "?") + frame(0x80, "llo") + frame(0x82, ""));
  CHECK(contains(seen.head, "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"));
  CHECK(seen.received == lines{"hello", "", "error: end of stream"});
  CHECK(seen.frames == "\x8a\x01?" + close_frame(1000));
}

TEST_CASE("each way of breaking the protocol gets its close code, after the messages before it") {
  const std::vector<std::pair<std::string, int>> offences{
      {"\x81\x01x"s, 1002},  // Not masked.
      {frame(0xc1, "x"), 1002},
      {frame(0x83, "x"), 1002},
      {frame(0x80, "x"), 1002},
      {frame(0x01, "x") + frame(0x81, "y"), 1002},
      {frame(0x09, "x"), 1002},
      {frame(0x88, "x"), 1002},
      {frame(0x88, "\x03\xed"), 1002},
      {frame(0x81, "\xc0\xaf"), 1007},
      {frame(0x82, "123456789"), 1009},
      {frame(0x02, "12345") + frame(0x80, "6789"), 1009},
      {"\x82\xff\0\0\0\1\0\0\0\0\0\0\0\0x"s, 1009},
      {frame(0x88, "\x03\xf7"), 1002},
      {frame(0x88, "\x03\xf4 back soon"), 1012},
      {"\x88\x82\1\2\3\4\x02\xf4"s, 1014},
      {frame(0x88, "\x0f\xa0 été à Köln, 再见"), 4000},
  };
  for (const auto& offence : offences) {
    CAPTURE(&offence - offences.data());
    const transcript seen = conversation(upgrade_request() + frame(0x81, "ok") + offence.first);
    CHECK(seen.received.size() == 2);
    CHECK(seen.received.at(0) == "ok");
    CHECK(seen.frames == close_frame(offence.second));
  }
  for (const std::string& cut : {frame(0x01, "cut"), frame(0x82, "cut").substr(0, 6), "\x82"s}) {
    CHECK(contains(conversation(upgrade_request() + cut).received.at(0), "in the middle of a message"));
  }
}

TEST_CASE("a flood of pongs is taken a share in each turn") {
  on_real_drivers([]() -> task<> {
    auto ends = co_await stream_pair();
    ends.client.send(upgrade_request());
    auto accepted = co_await websocket::accept(std::move(ends.server));
    std::string flood = frame(0x8a, "");
    while (flood.size() < 12 << 20) flood += flood;
    ends.client.send(flood + frame(0x81, "end"));

    const auto turns = statistics().turns;
    const auto message = co_await accepted->peer.receive();
    CHECK(text(message) == "end");
    CHECK(statistics().turns - turns >= 16);
    CHECK(statistics().inputs_deferred >= flood.size() / 6 / 256);
  });
}

TEST_CASE("a page from a foreign origin is refused unless allowed") {
  const auto verdict = [](const std::string& origin, const lines& allowed = {}) {
    return conversation(upgrade_request("Origin: " + origin + "\r\n"), {.allowed_origins = allowed}).head.substr(9, 3);
  };
  CHECK(verdict("http://GAME.example:80") == "101");
  CHECK(verdict("http://evil.example") == "403");
  CHECK(verdict("http://game.example:80.evil.example") == "403");
  CHECK(verdict("null") == "403");
  CHECK(verdict("https://friend.example", {"https://Friend.example/"}) == "101");
  CHECK(verdict("https://any.example", {"*"}) == "101");
}

TEST_CASE("plain HTTP goes to the hook, and bad handshakes are answered with their status") {
  const websocket::server_options hooked{
      .on_http = [](const websocket::request& asked) -> task<websocket::response> { co_return {.body = asked.path}; }};
  const transcript page = conversation("GET /page HTTP/1.1\r\nHost: x\r\n\r\n", hooked);
  CHECK(page.handshake == websocket::errc::plain_http);
  CHECK(page.frames == "/page");
  CHECK(conversation("HEAD /page HTTP/1.1\r\n\r\n", hooked).frames.empty());

  CHECK(conversation("GET / HTTP/1.1\r\n\r\n").head.starts_with("HTTP/1.1 426"));
  CHECK(conversation("\x16\x03\x01 rubbish\r\n\r\n").head.starts_with("HTTP/1.1 400"));
  CHECK(conversation(upgrade_request("X: " + std::string(17'000, 'x') + "\r\n")).head.starts_with("HTTP/1.1 431"));
  std::string crowd;
  while (crowd.size() < 1000) crowd += "a:\r\n";
  CHECK(conversation(upgrade_request(crowd)).head.starts_with("HTTP/1.1 431"));
}

TEST_CASE("a handshake has a deadline, and a client's text cannot add headers") {
  simulate([]() -> task<> {
    auto ends = co_await stream_pair();
    const auto silent = co_await websocket::accept(std::move(ends.server));
    CHECK(silent.error() == errc::timed_out);
    const auto forged = co_await websocket::connect(std::move(ends.client), "host\r\nX-Admin: yes");
    CHECK(forged.error() == std::errc::invalid_argument);
  });
}

TEST_CASE("a peer that floods pings and reads no pong is dropped") {
  on_every_driver([]() -> task<> {
    auto ends = co_await stream_pair({}, tiny_buffers);
    ends.client.send(upgrade_request());
    auto accepted = co_await websocket::accept(std::move(ends.server));
    std::string flood = frame(0x89, std::string(125, 'p'));
    while (flood.size() < 4 << 20) flood += flood;
    ends.client.send(flood);
    const auto end = co_await accepted->peer.receive();
    CHECK(end.error() == errc::outbox_full);
  });
}

TEST_CASE("the fragments of an unfinished message count as held, and have a deadline") {
  simulate([]() -> task<> {
    auto ends = co_await stream_pair();
    ends.client.send(upgrade_request() + frame(0x02, ""));
    auto accepted = co_await websocket::accept(std::move(ends.server));
    for (int piece = 0; piece < 5000; ++piece) ends.client.send(frame(0x00, std::string(100, 'x')));
    co_await within(1s, accepted->peer.receive());
    CHECK(statistics().buffer_bytes >= 500'000);
    const auto end = co_await accepted->peer.receive();
    CHECK(end.error() == errc::message_stalled);
  });
}

TEST_CASE("our client takes the close codes that were registered after the RFC for closures") {
  simulate([]() -> task<> {
    for (std::uint16_t code = websocket::status::service_restart; code <= websocket::status::bad_gateway; ++code) {
      auto ends = co_await stream_pair();
      auto shaken = co_await all(websocket::connect(std::move(ends.client), "localhost"),
                                 websocket::accept(std::move(ends.server)));
      websocket::close(std::get<1>(shaken).value().peer, code, "later");
      const auto end = co_await std::get<0>(shaken).value().receive();
      CHECK(end.error() == errc::end_of_stream);
      CHECK(websocket::peer_closure(*std::get<0>(shaken)).value_or(websocket::closure{}).code == code);
    }
  });
}

TEST_CASE("the usual port may be written in the Host header, in the origin, or in neither") {
  const auto verdict = [](const std::string& host, const std::string& origin) {
    return conversation(upgrade_request("Origin: " + origin + "\r\n", host)).head.substr(9, 3);
  };
  CHECK(verdict("game.test:443", "https://game.test") == "101");
  CHECK(verdict("game.test", "https://game.test:443") == "101");
  CHECK(verdict("[::1]:80", "http://[::1]") == "101");
  CHECK(verdict("game.test:443", "http://game.test") == "403");
  CHECK(verdict("game.test:8443", "https://game.test") == "403");
}

TEST_CASE("a subprotocol is chosen only in the letter case in which it was offered") {
  const auto head = [](const std::string& offer) {
    return conversation(upgrade_request("Sec-WebSocket-Protocol: " + offer + "\r\n"), {.subprotocols = {"chat"}}).head;
  };
  CHECK(contains(head("Chat, chat"), "Sec-WebSocket-Protocol: chat\r\n"));
  CHECK(!contains(head("CHAT"), "Sec-WebSocket-Protocol"));
}

TEST_CASE("a hook sees each valid request for a WebSocket, and can refuse it with a status") {
  const websocket::server_options guarded{
      .on_upgrade = [](const http::request& asked) -> task<std::optional<http::response>> {
        CHECK(asked.client.host() == "127.0.0.1");
        co_await sleep_for(50ms);
        std::optional<http::response> refusal;
        if (asked.header("X-Token") != "secret")
          refusal = {.status = 429, .body = "no", .headers = {{"Retry-After", "5"}}};
        co_return refusal;
      }};
  const transcript refused = conversation(upgrade_request(), guarded);
  CHECK(refused.handshake == websocket::errc::declined);
  CHECK(refused.head.starts_with("HTTP/1.1 429 Too Many Requests"));
  CHECK(contains(refused.head, "Retry-After: 5\r\n"));
  CHECK(refused.frames == "no");
  CHECK(conversation(upgrade_request("X-Token: secret\r\n") + frame(0x81, "in"), guarded).received.at(0) == "in");
}
