#include "support.hpp"

using namespace std::string_literals;

namespace {

std::string version_2(char command, char family, const std::string& block) {
  return "\r\n\r\n\0\r\nQUIT\n"s + command + family + static_cast<char>(block.size() >> 8) +
         static_cast<char>(block.size()) + block;
}

/// Gives the peer's address, or "proxy" for the socket's own, and what follows the header. Or else "refused".
task<std::string> introduce(std::string header) {
  listener door = listen(address::loopback(), {.proxy_protocol = true}).value();
  auto client = co_await connect(door.local_address());
  client->send(header + "hello");
  auto accepted = co_await within(4s, door.accept());
  if (!accepted) co_return statistics().refused == 1 ? "refused" : "still waiting";
  const auto rest = co_await accepted->read_exactly(5);
  const address peer = accepted->peer_address();
  co_return (peer == client->local_address() ? "proxy" : peer.to_string()) + " " + text(rest);
}

std::string outcome_of(const std::string& header) {
  std::string whole;
  log_of([&] {
    whole = simulation(1).run(introduce(header));
    CHECK(simulation(1, {.short_io = 1}).run(introduce(header)) == whole);
  });
  return whole;
}

const std::string ipv4_block = "\xc0\0\2\1\x7f\0\0\1\x30\x39\0\x50"s;

}  // namespace

TEST_CASE("a PROXY header of either version gives the client's address, however it is cut") {
  CHECK(outcome_of("PROXY TCP4 192.0.2.1 127.0.0.1 12345 80\r\n") == "192.0.2.1:12345 hello");
  CHECK(outcome_of("PROXY TCP6 2001:db8::1 ::1 65535 80\r\n") == "[2001:db8::1]:65535 hello");
  CHECK(outcome_of("PROXY TCP6 ::ffff:192.0.2.1 ::1 7 80\r\n") == "192.0.2.1:7 hello");
  CHECK(outcome_of(version_2(0x21, 0x11, ipv4_block)) == "192.0.2.1:12345 hello");
  CHECK(outcome_of(version_2(0x21, 0x11, ipv4_block + "\4\1\x2c"s + std::string(300, '\0'))) ==
        "192.0.2.1:12345 hello");
  const std::string ipv6_host = "\x20\1\x0d\xb8"s + std::string(11, '\0') + '\1';
  CHECK(outcome_of(version_2(0x21, 0x21, ipv6_host + ipv6_host + "\0\7\0\x50"s)) == "[2001:db8::1]:7 hello");
}

TEST_CASE("a PROXY header that names no client leaves the address of the socket") {
  CHECK(outcome_of("PROXY UNKNOWN\r\n") == "proxy hello");
  CHECK(outcome_of(version_2(0x20, 0, "")) == "proxy hello");
  CHECK(outcome_of(version_2(0x20, 0x11, ipv4_block)) == "proxy hello");
}

TEST_CASE("anything but a PROXY header is refused at once") {
  for (const std::string& header :
       {"GET / HTTP/1.1\r\n"s, ""s, "PROXY TCP4 192.0.2.1 127.0.0.1 65536 80\r\n"s, "PROXY TCP4 ::1 ::1 1 2\r\n"s,
        "PROXY TCP4 192.0.2.1\r\n"s, "PROXY TCP5 192.0.2.1 127.0.0.1 1 2\r\n"s, "PROXY " + std::string(200, 'x'),
        version_2(0x11, 0x11, ipv4_block), version_2(0x21, 0x21, ipv4_block)}) {
    CAPTURE(header);
    CHECK(outcome_of(header) == "refused");
  }
}

TEST_CASE("a peer that withholds its PROXY header delays no other, and is refused in the end") {
  const auto logged = log_of([] {
    simulate([]() -> task<> {
      listener door = listen(address::loopback(), {.proxy_protocol = true}).value();
      auto silent = co_await connect(door.local_address());
      auto prompt = co_await connect(door.local_address());
      prompt->send("PROXY TCP4 192.0.2.1 127.0.0.1 1 2\r\n");
      const auto accepted = co_await door.accept();
      CHECK(now() == 0);
      const auto end = co_await silent->read_some();
      CHECK(!end);
      CHECK(now() == 500);
    });
  });
  CHECK(contains(logged.at(0).text, "it sent no valid PROXY header"));
}

TEST_CASE("a listener that did not ask for the PROXY protocol takes a header for data") {
  simulate([]() -> task<> {
    auto ends = co_await connection_pair(line_framing());
    ends.client.send("PROXY TCP4 192.0.2.1 127.0.0.1 1 2");
    const auto line = co_await ends.server.receive();
    CHECK(text(line).starts_with("PROXY"));
    CHECK(ends.server.peer_address().host() == "127.0.0.1");
  });
}
