#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <system_error>

#include <cotick/base/address.hpp>
#include <cotick/base/bytes.hpp>
#include <cotick/base/list.hpp>
#include <cotick/base/result.hpp>
#include <cotick/io/options.hpp>
#include <cotick/wheel/slot.hpp>

namespace cotick::detail {

enum class direction : std::uint8_t { input, output };

/// Hears what the operations of one `io_port` came to.
///
/// The calls come only from `driver::submit` and `driver::poll`. They may use any port, but resume no coroutine.
class io_events {
 public:
  virtual void on_accepted(result<int> /*descriptor*/) {}
  virtual void on_connected(std::error_code /*error*/) {}
  /// Empty bytes are the end of input. They are valid during the call only.
  virtual void on_received(result<std::string_view> /*bytes*/) {}
  /// The same, from a driver that lets the hearer keep the buffer by moving from it. It is not empty.
  virtual void on_received_buffer(byte_buffer& bytes) { on_received(bytes.view()); }
  virtual void on_sent(result<std::size_t> /*count*/) {}
  virtual void on_ready(direction /*way*/) {}
  /// The last call. The port is gone, and the kernel has let go of the descriptor and of every buffer.
  virtual void on_stopped() {}

 protected:
  ~io_events() = default;
};

/// A driver's side of one descriptor. The driver owns it; it ends with `stop` or `abandon`.
class io_port {
 public:
  /// These two go on until `pause_input`, an error or the end of input. A few events may follow a pause.
  virtual void start_accepting() = 0;
  virtual void start_receiving() = 0;
  virtual void pause_input() = 0;

  virtual void connect(const address& remote) = 0;

  /// One send at a time. It may take only some of the bytes, which must stay in place until `on_sent`.
  virtual void send(std::string_view bytes) = 0;
  /// The same when nothing waits for the outcome. `on_sent` still comes, but a full success may not wake the loop.
  virtual void send_unawaited(std::string_view bytes) { send(bytes); }

  /// Reports once that the descriptor is ready.
  virtual void watch(direction way) = 0;

  /// Cancels every operation. Those that finish regardless are still reported, then `on_stopped`.
  virtual void stop() = 0;

  /// Like `stop`, but nothing more is reported and the descriptor may be closed at once. Not for a port that sends.
  virtual void abandon() = 0;

 protected:
  ~io_port() = default;
};

enum class socket_kind : std::uint8_t { stream, datagram };

/// How a bound socket shares its port.
enum class port_claim : std::uint8_t {
  exclusive,
  first_of_shared,  ///< Fails if anyone has the port, then lets others join.
  shared,
};

/// One datagram of a batch. Receiving fills `bytes`, `size` and `peer`; `size` exceeds the room if it was cut.
struct datagram_slot {
  std::span<char> bytes;
  std::size_t size = 0;
  std::optional<address> peer;
  /// On a socket that is bound to every interface: the host to which it was sent, or from which to send it.
  std::optional<address> local = std::nullopt;
};

struct wait_plan {
  bool may_block = false;
  /// When to stop waiting, by `driver::clock`. A driver asked for the same time again sets no second timeout.
  std::optional<std::chrono::nanoseconds> wake_at;
};

/// Everything that the loop asks of the outside world: the clock, waiting, and sockets. A simulation replaces it all.
class driver : immovable {
 public:
  virtual ~driver() = default;

  virtual std::string_view name() const noexcept = 0;
  virtual bool is_simulated() const noexcept = 0;

  virtual std::chrono::nanoseconds clock() const noexcept = 0;
  /// Cheaper than `clock`, and up to a few milliseconds behind it.
  virtual std::chrono::nanoseconds coarse_clock() const noexcept = 0;
  virtual std::chrono::nanoseconds cpu_time() const noexcept = 0;

  /// True only if the driver can tell, without a clock, that the last `wake_at` has not come. Even the coarse clock
  /// would add about half to a wake, or to restarting a timer.
  bool is_quiet() const noexcept { return __atomic_load_n(news_, __ATOMIC_RELAXED) == 0; }

  /// Spends a system call, if that may make `is_quiet` hold. `wake_at` is that of the next poll. Reports nothing.
  virtual void try_to_be_quiet(std::chrono::nanoseconds /*wake_at*/) {}

  /// Starts the operations asked for so far. Never waits.
  virtual void submit() = 0;
  /// Waits as planned, then reports a batch of what has arrived. Returns whether there may be more.
  virtual bool poll(const wait_plan& plan) = 0;
  /// Sleeps through whatever arrives.
  virtual void nap_until(std::chrono::nanoseconds time) = 0;

  virtual result<int> open(socket_kind kind, bool ipv6, const socket_options& options) = 0;
  virtual std::error_code bind(int descriptor, socket_kind kind, const address& local, port_claim claim) = 0;
  virtual std::error_code listen(int descriptor, int backlog) = 0;
  virtual io_port& attach(int descriptor, io_events& events) = 0;

  virtual void stop_listening(int descriptor) noexcept = 0;
  virtual void shutdown_output(int descriptor) noexcept = 0;
  virtual void close(int descriptor) noexcept = 0;
  /// Closes so that the peer sees an error, and cannot take what it got for all there was.
  virtual void reset(int descriptor) noexcept = 0;

  virtual address local_address(int descriptor) const noexcept = 0;
  /// Port 0 if the kernel no longer knows.
  virtual address peer_address(int descriptor) const noexcept = 0;
  /// Bytes that were sent, but that the peer's system has not confirmed.
  virtual std::size_t unacknowledged(int descriptor) const noexcept = 0;
  /// Leaves unsent bytes with the caller, who can still replace them, instead of in the kernel.
  virtual void keep_send_queue_short(int descriptor) noexcept = 0;

  /// These never wait. The last two return how many slots they handled: 0 means "watch, then try again".
  virtual std::error_code connect_datagrams(int descriptor, const address& remote) = 0;
  virtual result<std::size_t> receive_datagrams(int descriptor, std::span<datagram_slot> slots) = 0;
  virtual result<std::size_t> send_datagrams(int descriptor, std::span<datagram_slot> slots) = 0;

  /// Lets a simulation reorder the tasks that are ready.
  virtual void reorder(slot& /*ready*/) {}

  std::uint64_t timeouts_submitted() const noexcept { return timeouts_submitted_; }

 protected:
  static constexpr unsigned always_news = 1;

  const unsigned* news_ = &always_news;
  std::uint64_t timeouts_submitted_ = 0;
};

/// Starts the driver that `kind` or else COTICK_DRIVER asks for. Throws if it cannot.
std::unique_ptr<driver> start_driver(driver_kind kind, const uring_options& options);

}  // namespace cotick::detail
