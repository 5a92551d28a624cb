#pragma once

#include <memory>

#include <cotick/base/block_pool.hpp>
#include <cotick/io/driver.hpp>

#include "base/socket_address.hpp"
#include "io/batch_forecast.hpp"
#include "io/uring/ring.hpp"

namespace cotick::detail {

class uring_port;

/// What the ports of one ring share.
struct uring_context {
  ring queues;
  list<uring_port> unconfirmed{};  ///< Ports with a send that posts a completion only if it falls short.
  list<uring_port> stopped{};      ///< Ports with nothing in flight, whose `on_stopped` is due.
  batch_forecast forecast{};
  std::size_t open_ports = 0;
  bool input_restarted = false;  ///< A receive ended early, so input may be waiting behind it.
};

/// The requests in flight on one descriptor. Each has a bit here, and a `user_data` of this address plus its number.
class uring_port final : public io_port, public list_node, public pooled {
 public:
  uring_port(uring_context& context, int descriptor, io_events& events) noexcept;
  ~uring_port() { --context_.open_ports; }

  static void dispatch(const ring::completion& done);

  /// For a port from `uring_context::unconfirmed`, once the kernel's silence has shown that its send succeeded.
  void confirm_send() { complete(request::send, {.user_data = 0, .result = send_size_, .flags = 0}); }

  /// Tells the owner of a port from `uring_context::stopped`, and deletes the port.
  void retire();

  void start_accepting() override { start_input(request::accept); }
  void start_receiving() override { start_input(request::receive); }
  void pause_input() override;
  void connect(const address& remote) override;
  void send(std::string_view bytes) override;
  void send_unawaited(std::string_view bytes) override;
  void watch(direction way) override;
  void stop() override;
  void abandon() override;

 private:
  enum class request : std::uint8_t { accept, receive, connect, send, readable, writable, count };
  static constexpr std::uintptr_t request_mask = 7;

  static unsigned bit(request kind) noexcept { return 1U << static_cast<unsigned>(kind); }
  bool in_flight(request kind) const noexcept { return (in_flight_ & bit(kind)) != 0; }
  std::uint64_t tag(request kind) const noexcept;

  void issue(request kind, auto prepare);
  void issue_send(std::string_view bytes, int message_flags, std::uint8_t entry_flags);
  void cancel(request kind);
  void start_input(request kind);
  void arm_input();
  void complete(request kind, const ring::completion& done);
  void complete_accept(int outcome);
  void complete_receive(const ring::completion& done);

  uring_context& context_;
  io_events* events_;  // Null once abandoned.
  std::unique_ptr<socket_address> remote_;
  int descriptor_;
  int send_size_ = 0;
  unsigned in_flight_ = 0;
  unsigned cancelled_ = 0;
  batch_forecast::mark counted_ = 0;
  request input_kind_ = request::receive;
  bool input_wanted_ = false;
  bool flooding_ = false;
  bool stopping_ = false;
};

}  // namespace cotick::detail
