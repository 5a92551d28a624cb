// Peers that do what cotick's own sockets never would, on the real kernel.

#include <linux/filter.h>
#include <netinet/tcp.h>

#include <fstream>

#include "base/owned_descriptor.hpp"
#include "base/socket_address.hpp"
#include "support.hpp"

namespace {

/// A blocking socket, which loopback connects without waiting for an accept.
class raw_client {
 public:
  explicit raw_client(const address& server) {
    const int small = 4096;
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVBUF, &small, sizeof small);
    detail::socket_address name(server);
    REQUIRE(::connect(socket_.get(), name.data(), name.size) == 0);
  }

  void send(std::string_view bytes, int flags = 0) const {
    REQUIRE(::send(socket_.get(), bytes.data(), bytes.size(), flags) > 0);
  }

  /// From now on its kernel neither takes nor answers a packet.
  void vanish() const {
    sock_filter drop_all = BPF_STMT(BPF_RET | BPF_K, 0);
    const sock_fprog program{.len = 1, .filter = &drop_all};
    REQUIRE(setsockopt(socket_.get(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0);
  }

  void reset_on_close() const {
    const linger abrupt{.l_onoff = 1, .l_linger = 0};
    setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt);
  }

 private:
  detail::owned_descriptor socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot open a socket"};
};

bool has_ipv6() { return listen(*address::parse("::1", 0)).has_value(); }

}  // namespace

TEST_CASE("a client that drops every packet is dropped at the stall timeout, however little it is sent") {
  on_real_drivers([]() -> task<> {
    listener door = listen(address::loopback(), {.limits = {.stall_timeout = 400ms}}).value();
    const raw_client client(door.local_address());
    auto peer = co_await door.accept();
    client.vanish();
    timer snapshots;
    snapshots.start_repeating(50ms, [&] { peer->send(std::string(200, 's')); });
    const auto end = co_await within(10s, peer->read_some());
    CHECK(end.error() == errc::peer_stalled);
  });
}

TEST_CASE("an idle client that vanishes is noticed by keepalive") {
  on_real_drivers([]() -> task<> {
    listener door = listen(address::loopback(), {.socket = {.keepalive = 1s}}).value();
    const raw_client client(door.local_address());
    auto peer = co_await door.accept();
    client.vanish();
    co_await within(10s, peer->read_some());
    CHECK(statistics().disconnects_for(disconnect_reason::peer_vanished) == 1);
  });
}

TEST_CASE("the kernel holds little for a peer that never reads") {
  on_real_drivers([]() -> task<> {
    listener door = listen(address::loopback()).value();
    const raw_client client(door.local_address());
    auto peer = co_await door.accept();
    while (peer->send(std::string(20'000, 'x'))) co_await sleep_ticks(1);
    CHECK(peer->error() == errc::outbox_full);
    CHECK(statistics().bytes_sent < 300'000);
  });
}

TEST_CASE("a line after an urgent byte is delivered") {
  on_real_drivers([]() -> task<> {
    listener door = listen(address::loopback()).value();
    const raw_client client(door.local_address());
    auto accepted = co_await door.accept();
    connection peer(std::move(accepted).value(), line_framing());
    client.send("one");
    client.send("!", MSG_OOB);
    client.send(" line\n");
    const auto line = co_await within(5s, peer.receive());
    CHECK(text(line) == "one line");
  });
}

TEST_CASE("a client that resets before it is accepted still has its address") {
  on_real_drivers([]() -> task<> {
    listener door = listen(address::loopback()).value();
    {
      const raw_client hasty(door.local_address());
      hasty.send("hello");
      hasty.reset_on_close();
    }
    const raw_client patient(door.local_address());
    const auto first = co_await door.accept();
    CHECK(first.value().peer_address().host() == "127.0.0.1");
    CHECK(first.value().peer_address().port() != 0);
  });
}

TEST_CASE("the backlog is as long as the system allows") {
  on_real_drivers([]() -> task<> {
    const listener door = listen(address::loopback()).value();
    unsigned allowed = 0;
    std::ifstream("/proc/sys/net/core/somaxconn") >> allowed;
    std::vector<unsigned> backlogs;
    for (int descriptor = 0; descriptor < 100; ++descriptor) {
      tcp_info state{};
      socklen_t size = sizeof state;
      const bool listens =
          getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &state, &size) == 0 && state.tcpi_state == TCP_LISTEN;
      if (listens) backlogs.push_back(state.tcpi_sacked);  // That is where a listener reports it.
    }
    CHECK(std::ranges::count(backlogs, allowed) >= 1);
    co_return;
  });
}

TEST_CASE("an IPv4 player of a listener on :: has an IPv4 address, and the two wildcards can share a port") {
  on_every_driver([]() -> task<> {
    if (!has_ipv6()) co_return;
    const address any = *address::parse("::", 0);
    listener both = listen(any).value();
    const auto client = co_await connect(address::loopback(both.local_address().port()));
    const auto peer = co_await both.accept();
    CHECK(peer.value().peer_address() == client.value().local_address());
    CHECK(peer.value().peer_address().host() == "127.0.0.1");

    const listener ipv4 = listen(address{}).value();
    CHECK(listen(any.with_port(ipv4.local_address().port()), {.socket = {.ipv6_only = true}}).has_value());
  });
}

TEST_CASE("a UDP socket on every interface replies from the address that was asked") {
  on_every_driver([]() -> task<> {
    for (const char* wildcard : {"0.0.0.0", "::"}) {
      if (wildcard[0] == ':' && !has_ipv6()) continue;
      udp_socket server = udp_socket::bind(*address::parse(wildcard, 0)).value();
      for (const char* host : {"127.0.0.2", "127.0.0.1", "127.0.0.3"}) {
        const address asked = *address::parse(host, server.local_address().port());
        udp_socket client = udp_socket::bind(address::loopback()).value();
        client.send_to("ping", asked);
        const auto request = co_await server.receive_from();
        server.send_to("pong", request.value().sender);
        const auto reply = co_await client.receive_from();
        CHECK(reply.value().sender.to_string() == asked.to_string());
      }
    }
  });
}
