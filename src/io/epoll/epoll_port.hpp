#pragma once

#include <span>

#include <cotick/base/block_pool.hpp>
#include <cotick/io/driver.hpp>

#include "io/batch_forecast.hpp"

namespace cotick::detail {

/// A port can be in both lists of its context at once.
struct runnable_port : list_node {};
struct unfinished_port : list_node {};

/// What the ports of one epoll instance share.
struct epoll_context {
  int descriptor;
  std::span<char> receive_buffer;
  list<runnable_port> runnable;  ///< Ports that want something that their descriptor may be ready for.
  /// Ports that may have more input than they have taken. They take turns, behind those with fresh input.
  list<unfinished_port> unfinished{};
  batch_forecast forecast{};
};

/// Turns readiness into completions for one descriptor.
///
/// It is registered once, edge-triggered, and remembers each edge until a system call finds nothing more to do.
class epoll_port final : public io_port, public runnable_port, public unfinished_port, public pooled {
 public:
  epoll_port(epoll_context& context, int descriptor, io_events& events) noexcept
      : context_(context), events_(&events), descriptor_(descriptor) {}

  /// Notes what epoll reported.
  void signal(std::uint32_t events) noexcept;

  /// Does what is both wanted and possible. A port that was stopped deletes itself here.
  void run();

  /// Does one read or accept.
  void take_input();

  void start_accepting() override { start_input(input::accept); }
  void start_receiving() override { start_input(input::receive); }
  void pause_input() override { input_ = input::none; }
  void connect(const address& remote) override;
  void send(std::string_view bytes) override;
  void watch(direction way) override;
  void stop() override;
  void abandon() override;

 private:
  enum class input : std::uint8_t { none, accept, receive, watch };
  enum class output : std::uint8_t { none, connect, send, watch };

  bool may_have_input() const noexcept { return readable_ && input_ != input::none; }
  void start_input(input kind);
  void register_interest();
  void run_input();
  void run_output();
  void accept_one();
  void receive_once();
  void send_once();

  epoll_context& context_;
  io_events* events_;  // Null once abandoned.
  std::string_view unsent_;
  int descriptor_;
  int early_error_ = 0;  // From a call that failed at once. Events may only be reported from `run`.
  batch_forecast::mark counted_ = 0;
  input input_ = input::none;
  output output_ = output::none;
  bool registered_ = false;
  bool readable_ = false;
  bool writable_ = true;
  bool reads_to_the_end_ = false;  // A short read does not show that the socket is empty.
  bool stopping_ = false;
};

}  // namespace cotick::detail
