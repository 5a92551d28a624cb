#include <set>

#include "support.hpp"

TEST_CASE("datagrams keep their bounds: empty, largest, oversized and truncated") {
  on_every_driver([]() -> task<> {
    udp_socket server = udp_socket::bind(address::loopback(), {.receive_limit = 8}).value();
    udp_socket client = udp_socket::connect(server.local_address()).value();
    CHECK(udp_socket::bind(server.local_address()).error() == std::errc::address_in_use);
    CHECK(client.send(std::string(largest_datagram + 1, 'x')).error() == errc::message_too_long);
    CHECK(server.send("to whom?").error() == std::errc::destination_address_required);

    for (const char* message : {"", "12345678", "123456789"}) client.send(message);
    for (const std::string_view sent : {"", "12345678", "123456789"}) {
      const auto arrived = co_await server.receive_from();
      CHECK(arrived->bytes == sent.substr(0, 8));
      CHECK(arrived->truncated == (sent.size() > 8));
      CHECK(arrived->sender == client.local_address());
    }

    const std::string largest = pattern(largest_datagram);
    server.send_to(largest, client.local_address());
    const auto reply = co_await client.receive_from();
    CHECK((reply->bytes == largest));
  });
}

TEST_CASE("an unreachable port is reported, and the socket lives on") {
  on_every_driver([]() -> task<> {
    const address vacant = udp_socket::bind(address::loopback()).value().local_address();
    udp_socket client = udp_socket::connect(vacant).value();
    client.send("anyone?");
    const auto refusal = co_await client.receive_from();
    CHECK(refusal.error() == std::errc::connection_refused);

    udp_socket server = udp_socket::bind(vacant).value();
    client.send("now?");
    const auto arrived = co_await server.receive_from();
    CHECK(arrived->bytes == "now?");
  });
}

TEST_CASE("a datagram that the kernel refuses does not hold up the others") {
  on_real_drivers([]() -> task<> {
    udp_socket socket = udp_socket::bind(address::loopback()).value();
    socket.send_to("to port zero", address::loopback(0));
    socket.send_to("fine", socket.local_address());
    const auto arrived = co_await socket.receive_from();
    CHECK(arrived->bytes == "fine");
    CHECK(socket.last_send_error() == std::errc::invalid_argument);
  });
}

TEST_CASE("batches of datagrams arrive in order across timeouts, and the port is free after close") {
  on_every_driver([]() -> task<> {
    udp_socket socket = udp_socket::bind(address::loopback()).value();
    const auto nothing = co_await within(ticks{2}, socket.receive_from());
    CHECK(nothing.error() == errc::timed_out);
    for (int number = 0; number < 100; ++number) socket.send_to(std::to_string(number), socket.local_address());
    for (int number = 0; number < 100; ++number) {
      const auto arrived = co_await socket.receive_from();
      REQUIRE(arrived->bytes == std::to_string(number));
    }
    co_await within(ticks{2}, socket.receive_from());
    socket.close();
    CHECK(udp_socket::bind(socket.local_address()).has_value());
  });
}

TEST_CASE("a simulation loses, duplicates and reorders datagrams when asked") {
  const auto numbers_received = []() -> task<std::vector<int>> {
    udp_socket socket = udp_socket::bind(address::loopback()).value();
    for (int number = 0; number < 200; ++number) socket.send_to(std::to_string(number), socket.local_address());
    std::vector<int> numbers;
    while (auto arrived = co_await within(1s, socket.receive_from()))
      numbers.push_back(std::stoi(std::string(arrived->bytes)));
    co_return numbers;
  };
  CHECK(simulation(1).run(numbers_received()).size() == 200);
  CHECK(simulation(1, {.loss = 0.3}).run(numbers_received()).size() < 180);
  CHECK(simulation(1, {.duplication = 0.3}).run(numbers_received()).size() > 220);
  CHECK(!std::ranges::is_sorted(simulation(1, {.reordering = 0.3}).run(numbers_received())));
}
