#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include <cotick/base/bytes.hpp>
#include <cotick/io/driver.hpp>

namespace cotick::detail {

class virtual_network;

/// A socket as the kernel would keep it, and its port. TCP is in virtual_stream.cpp, UDP in virtual_datagrams.cpp.
class virtual_socket final : public io_port, public list_node {
 public:
  virtual_socket(virtual_network& network, int number, socket_kind type, bool ipv6, const socket_options& options);

  /// Reports whatever has become possible.
  void run();

  void attach(io_events& events) noexcept { events_ = &events; }
  void start_listening() noexcept { listening_ = true; }
  void shutdown_output();
  void close(bool abruptly);
  void break_connection();
  void cut_off_for(std::chrono::nanoseconds length);
  /// If that is too long for its keepalive, the connection will time out.
  void expect_silence_for(std::chrono::nanoseconds length);
  std::size_t unacknowledged() const noexcept;
  void keep_send_queue_short() noexcept;

  bool takes_ipv4() const noexcept { return !ipv6_ || !options_.ipv6_only; }

  std::error_code connect_datagrams(const address& to);
  result<std::size_t> receive_datagrams(std::span<datagram_slot> slots);
  result<std::size_t> send_datagrams(std::span<datagram_slot> slots);

  void start_accepting() override { start_receiving(); }
  void start_receiving() override;
  void pause_input() override { input_wanted_ = false; }
  void connect(const address& to) override;
  void send(std::string_view bytes) override;
  void watch(direction way) override;
  void stop() override;
  void abandon() override;

  const int descriptor;
  const socket_kind kind;
  address local;
  std::optional<address> remote;
  bool shares_port = false;

 private:
  using nanoseconds = std::chrono::nanoseconds;

  /// A run of TCP bytes on its way here, or the end of them.
  struct segment {
    enum class type : std::uint8_t { data, end, reset };

    nanoseconds arrival;
    type what;
    std::size_t size;
  };

  struct packet {
    std::string bytes;
    address sender;
    address receiver = {};
    bool unreachable = false;  ///< The network's answer to a datagram that nobody took.
  };

  static address source_address(bool ipv6, std::uint16_t port);
  void finish_connecting();
  void accept_backlog();
  void take_arrivals();
  void deliver_input();
  void transmit();
  void expect(segment::type what, std::string_view bytes = {});

  bool has_datagram() const noexcept;
  void send_datagram(const datagram_slot& slot);
  void expect_packet(packet arriving);

  virtual_network& network_;
  io_events* events_ = nullptr;
  socket_options options_;
  bool ipv6_;
  bool input_wanted_ = false;
  bool stopping_ = false;

  bool listening_ = false;
  std::deque<int> backlog_;

  virtual_socket* peer_ = nullptr;
  std::optional<nanoseconds> connects_at_;
  nanoseconds cut_off_until_{0};
  std::optional<nanoseconds> keepalive_fails_at_;
  std::deque<segment> in_transit_;
  byte_buffer input_;  // What has arrived, then what is in transit.
  std::size_t arrived_ = 0;
  std::optional<std::string_view> unsent_;
  bool connected_ = false;
  bool output_ended_ = false;
  bool input_ended_ = false;
  bool was_reset_ = false;
  bool timed_out_ = false;

  std::multimap<nanoseconds, packet> packets_;
  std::size_t packet_bytes_ = 0;
};

}  // namespace cotick::detail
