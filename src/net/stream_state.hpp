#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <cotick/loop/loop.hpp>
#include <cotick/net/stream.hpp>

#include "net/admission.hpp"
#include "net/inbox.hpp"
#include "net/outbox.hpp"

namespace cotick::detail {

/// Bases and not members, so that they need no pointer back to their stream.
struct flush_hook : callback_job {
  using callback_job::callback_job;
};
struct watchdog_hook : callback_job {
  using callback_job::callback_job;
};

/// One TCP stream, behind its handle. It holds every buffer that the kernel may point into, so it lives until the
/// handles are gone *and* the driver has stopped. It serves all three drivers.
///
/// stream_input.cpp and stream_output.cpp hold the two directions, and stream_state.cpp the life from open to close.
class stream_state final : io_events, loop_resource, flush_hook, watchdog_hook {
 public:
  enum class origin : std::uint8_t { accepted, connecting };

  /// How a message or a run of bytes is to be queued.
  struct outgoing {
    std::string_view bytes;
    std::optional<message_kind> frame_as = std::nullopt;  ///< Absent if `bytes` is ready for the wire.
    const void* topic = nullptr;                          ///< Set for a message that the next one replaces.
    bool waited_for_room = false;
  };

  stream_state(int descriptor, const address& peer, const stream_limits& limits, origin how);

  // Life.

  task<result<>> connected();
  void close();
  void retain() noexcept { ++users_; }
  void release() noexcept;
  /// Between these two the stream belongs to no loop, and may change threads.
  task<> leave_loop();
  void join_loop();
  void claim_grace(std::shared_ptr<grace_claim> claim) { rare().grace = std::move(claim); }
  std::shared_ptr<grace_claim> grace() const { return rarities_ != nullptr ? rarities_->grace : nullptr; }

  void check_thread() const noexcept {
    if (home_ != nullptr) scheduler::check_thread(home_);
  }
  bool is_open() const noexcept { return !closing_ && !failure_; }
  std::error_code error() const noexcept;
  const address& peer() const noexcept { return peer_; }
  address local() const noexcept;
  const stream_limits& limits() const noexcept {
    static constexpr stream_limits defaults;
    return rarities_ != nullptr ? rarities_->limits : defaults;
  }
  void set_limits(const stream_limits& limits);
  void set_filter(std::unique_ptr<stream_filter> added);
  void set_framing(framing& format, std::unique_ptr<framing> owned);
  framing& format() const noexcept { return *framing_; }

  // Input. Each `begin` returns whether its `take` would have a result now.

  bool begin_read(std::size_t least);
  result<std::string_view> take_bytes(std::size_t least, std::size_t most);
  void unread(std::size_t count);
  bool begin_receive();
  result<std::string_view> take_message();
  message_kind received_kind() const noexcept { return received_kind_; }

  // Output.

  std::error_code output_error() const noexcept;
  std::error_code enqueue(const outgoing& what);
  bool may_write() const noexcept;
  void wake_next_writer();
  void end_output();
  std::size_t unsent() const noexcept { return outbox_.size(); }
  task<result<>> flushed();

  wait_queue reader;
  wait_queue writers;
  admission admitted;

 private:
  /// What most streams never need. Apart, it keeps an idle connection under a kilobyte.
  struct rarities {
    wait_queue progress{wait_queue::hand_over::never};  // For connecting, flushing and leaving the loop.
    std::unique_ptr<framing> owned_framing;
    std::unique_ptr<stream_filter> filter;
    std::shared_ptr<grace_claim> grace;
    std::error_code refusal;
    stream_limits limits;
  };

  ~stream_state() = default;

  rarities& rare() { return *(rarities_ != nullptr ? rarities_ : rarities_ = std::make_unique<rarities>()); }
  stream_filter* filter() const noexcept { return rarities_ != nullptr ? rarities_->filter.get() : nullptr; }
  void note_progress() const {
    if (rarities_ != nullptr) rarities_->progress.wake_all();
  }

  callback_job& flush_job() noexcept { return static_cast<flush_hook&>(*this); }
  callback_job& watchdog() noexcept { return static_cast<watchdog_hook&>(*this); }

  void on_connected(std::error_code error) override;
  void on_received(result<std::string_view> bytes) override;
  void on_received_buffer(byte_buffer& bytes) override;
  void on_sent(result<std::size_t> count) override;
  void on_stopped() override;
  void on_stop_requested() override;
  void on_loop_end() override;
  void on_shutdown_timeout() override;

  void check_single_reader() const noexcept;
  void store_input(std::string_view wire);
  void note_input(std::size_t arrived);
  void end_input(std::error_code why);
  void notify_reader();
  bool decode_message();
  void refuse_input(std::error_code why);
  void limit_input_of_this_turn(std::size_t arrived);
  void regulate_input();

  void flush();
  bool is_output_awaited() const noexcept;
  void fill_send_buffer();
  void arm_watchdog();
  void watch();

  void fail(std::error_code why, disconnect_reason reason);
  void disconnect(std::error_code why, disconnect_reason reason);
  void note_reason(disconnect_reason reason) noexcept;
  void stop_if_finished();
  void stop();
  void wake_everyone();

  loop* home_ = nullptr;
  io_port* port_ = nullptr;  // Null from `stop` on.
  int descriptor_;
  std::uint32_t users_ = 1;

  bool accepted_ : 1;
  bool connecting_ : 1;
  bool receiving_ : 1 = false;
  bool peer_ended_ : 1 = false;
  bool input_refused_ : 1 = false;
  bool input_resting_ : 1 = false;  // Until the watchdog runs.
  bool send_in_flight_ : 1 = false;
  bool output_ended_ : 1 = false;  // No more is accepted...
  bool filter_finished_ : 1 = false;
  bool output_shut_ : 1 = false;  // ...and the kernel has been told.
  bool queue_kept_short_ : 1 = false;
  bool closing_ : 1 = false;
  bool heard_from_peer_ : 1 = false;
  bool resets_ : 1 = false;
  bool moving_ : 1 = false;
  message_kind received_kind_ = message_kind::binary;
  message_kind decoded_kind_ = message_kind::binary;
  std::optional<disconnect_reason> reason_;

  inbox inbox_;
  std::size_t needed_ = 0;                 // By the pending read.
  std::size_t seen_ = 0;                   // By the framing.
  std::optional<std::string_view> taken_;  // A decoded message that waits for its receive, or the latest raw read.
  framing* framing_ = nullptr;
  std::error_code input_end_;
  std::uint32_t counted_turn_ = 0;
  std::uint32_t bytes_in_turn_ = 0;

  outbox outbox_;
  std::error_code failure_;

  std::int64_t with_kernel_ = 0;  // Bytes unacknowledged at the watchdog's last look, and those sent since.
  std::int64_t last_progress_tick_ = 0;

  std::unique_ptr<rarities> rarities_;
  address peer_;
};

}  // namespace cotick::detail
