#include <deque>
#include <random>

#include "support.hpp"

namespace {

/// Gives each line in capitals, from a buffer that it uses again for the next.
class shouting final : public framing {
 public:
  decoded decode(const input& from) override {
    decoded step = line_framing().decode(from);
    if (!step.message) return step;
    loud_ = *step.message;
    for (char& letter : loud_) letter = static_cast<char>(std::toupper(letter));
    step.message = loud_;
    return step;
  }
  std::error_code encode(std::string_view message, message_kind kind, byte_buffer& to) override {
    return line_framing().encode(message, kind, to);
  }

 private:
  std::string loud_;
};

}  // namespace

TEST_CASE("a message and views of it stay right while its result lives, whatever is received after") {
  on_every_driver([]() -> task<> {
    auto ends = co_await connection_pair(line_framing());
    auto others = co_await connection_pair(line_framing());
    ends.client.send("name knight");
    const auto hello = co_await within(5s, ends.server.receive());
    const std::string_view name = hello->substr(5);
    for (int round = 0; round < 20; ++round) {
      ends.client.send("overwritten");
      others.client.send("another player");
      co_await ends.server.receive();
      co_await others.server.receive();
    }
    ends.server = std::move(others.server);
    co_await sleep_ticks(2);
    CHECK(*hello == "name knight");
    CHECK(name == "knight");
  });
}

TEST_CASE("so does one that its framing keeps elsewhere, a raw read, and a datagram") {
  on_every_driver([]() -> task<> {
    auto raw = co_await stream_pair();
    raw.client.send("one");
    const auto bytes = co_await raw.server.read_exactly(3);
    connection shouter(std::move(raw.server), std::make_unique<shouting>());
    raw.client.send("two\nsix\n");
    const auto first = co_await shouter.receive();
    const auto second = co_await shouter.receive();
    CHECK(text(bytes) + text(first) + text(second) == "oneTWOSIX");

    udp_socket server = udp_socket::bind(address::loopback()).value();
    udp_socket client = udp_socket::connect(server.local_address()).value();
    client.send("early");
    const auto early = co_await server.receive_from();
    client.send("later");
    co_await server.receive_from();
    CHECK(early->bytes == "early");
  });
}

TEST_CASE("any choice of messages can be kept, copied and dropped") {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const auto exchange = [seed]() -> task<> {
      std::mt19937_64 dice(seed);
      auto ends = co_await connection_pair(u32_framing());
      std::deque<std::string> sent;
      std::vector<std::pair<result<std::string_view>, std::string>> held;
      for (int round = 0; round < 200; ++round) {
        while (sent.empty() || dice() % 3 == 0) ends.client.send(sent.emplace_back(pattern(dice() % 3000, dice())));
        const auto message = co_await ends.server.receive();
        if (dice() % 2 == 0) held.emplace_back(message, sent.front());
        sent.pop_front();
        if (held.size() > 10) held.erase(held.begin() + static_cast<std::ptrdiff_t>(dice() % held.size()));
        REQUIRE(std::ranges::all_of(held, [](const auto& each) { return *each.first == each.second; }));
      }
    };
    simulation(seed, {.jitter = 20ms, .short_io = 0.5}).run(exchange());
  }
}

TEST_CASE("a send that is refused is logged and counted") {
  const auto logged = log_of([] {
    simulate([]() -> task<> {
      auto ends = co_await connection_pair(u16_framing());
      const std::string huge(70'000, 'x');
      audience everyone;
      const auto seat = everyone.join(ends.server);
      ends.server.send(huge);
      everyone.send(huge);
      udp_socket::connect(address::loopback(7000)).value().send(huge);
      CHECK(statistics().sends_refused == 3);
    });
  });
  REQUIRE(logged.size() == 3);
  CHECK(contains(logged[0].text, "a message of 70000 bytes was not sent to 127.0.0.1:"));
  CHECK(contains(logged[0].text, "message too long"));
}
