#pragma once

// A transport goes through these stages:
//
//   away        it has its socket and no loop: it is new, or on its way to another core
//   connecting  it waits for the peer to answer
//   open        it carries bytes
//   lingering   its user has closed it; it sends what is left, and ends once the peer has that or has stopped taking it
//   leaving     the driver is letting go of it, and then it is away
//   stopping    the driver is letting go of it, and then it is gone
//   gone        its socket is closed
//
// Invariants: it has a loop unless it is away or gone; it has a port only while connecting, open or lingering; the
// bytes of a send stay in place until the driver has reported on them, or has stopped.

#include <chrono>
#include <cstdint>

#include <cotick/loop/loop.hpp>
#include <cotick/net/options.hpp>

namespace cotick::detail {

/// What a transport needs from the endpoint above it. These calls may use the transport, but resume no coroutine.
class transport_user {
 public:
  virtual const stream_limits& limits() const noexcept = 0;

  virtual void on_connected(std::error_code error) = 0;
  /// `bytes` are valid during the call only. If they fill `buffer`, the user may keep that by moving from it.
  virtual void on_input(std::string_view bytes, byte_buffer* buffer) = 0;
  virtual void on_input_end() = 0;
  /// The kernel has taken some or all of a send.
  virtual void on_output_taken() = 0;
  /// Nothing more can be sent. Input that had arrived may still follow.
  virtual void on_broken(std::error_code why) = 0;
  /// The peer has taken none of its output for too long.
  virtual void on_stalled() = 0;
  /// The transport is now away or gone. The user may destroy it.
  virtual void on_stopped() = 0;

 protected:
  ~transport_user() = default;
};

/// One TCP socket, on any of the three drivers. It knows bytes, and nothing of messages or tasks.
///
/// Its job is the watchdog, which is a base and not a member so that it needs no pointer back.
class tcp_transport final : io_events, callback_job {
 public:
  enum class stage : std::uint8_t { away, connecting, open, lingering, leaving, stopping, gone };

  tcp_transport(int descriptor, transport_user& user) noexcept;
  ~tcp_transport();

  bool is(stage which) const noexcept { return stage_ == which; }
  loop* home() const noexcept { return home_; }
  address local_address() const noexcept;

  // The changes of stage. Each of the last four does nothing in a stage to which it does not apply.

  void attach(loop& home);
  void connect(const address& remote);
  void linger();
  void leave();
  void stop();
  /// Stops so that the peer sees an error.
  void reset();

  void want_input(bool wanted) {
    if (input_ == (wanted ? input::paused : input::receiving)) switch_input();
  }
  bool has_input_ended() const noexcept { return input_ == input::ended; }

  /// `send` and `shut_output` need this.
  bool can_send() const noexcept { return port_ != nullptr && output_ == output::idle; }
  /// Unless it `is_awaited`, the end of the send may be reported only when something else wakes the loop.
  void send(byte_buffer wire, bool is_awaited);
  void shut_output();
  void keep_queue_short() noexcept;

  std::size_t unsent() const noexcept { return output_ == output::sending ? sending_.size() : 0; }
  std::size_t bytes_held() const noexcept { return sending_.capacity(); }

  /// How long the peer has been seen to take none of its output. It is up to a second too long.
  std::chrono::milliseconds time_without_progress() const noexcept;

 private:
  enum class input : std::uint8_t { paused, receiving, ended };
  enum class output : std::uint8_t { idle, sending, shut, broken };

  void on_connected(std::error_code error) override;
  void on_received(result<std::string_view> bytes) override;
  void on_received_buffer(byte_buffer& bytes) override;
  void on_sent(result<std::size_t> count) override;
  void on_stopped() override;

  void switch_input();
  void deliver(std::string_view bytes, byte_buffer* buffer);
  void note_break(std::error_code why);
  void stop_if_finished();
  void release_port(stage next);

  callback_job& watchdog() noexcept { return *this; }
  void start_watching();
  void watch_later();
  void watch();

  int descriptor_;
  transport_user& user_;
  loop* home_ = nullptr;
  io_port* port_ = nullptr;
  byte_buffer sending_;

  std::int64_t with_kernel_ = 0;  // Bytes unacknowledged at the watchdog's last look, and those sent since.
  std::int64_t last_progress_tick_ = 0;

  stage stage_ = stage::away;
  input input_ = input::paused;
  output output_ = output::idle;
  bool heard_from_peer_ = false;  // Since the watchdog's last look.
  bool resets_ = false;
  bool queue_kept_short_ = false;
};

}  // namespace cotick::detail
