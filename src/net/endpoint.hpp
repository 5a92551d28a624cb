#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <cotick/loop/loop.hpp>
#include <cotick/net/stream.hpp>

#include "net/admission.hpp"
#include "net/codec.hpp"
#include "net/inbox.hpp"
#include "net/input_gate.hpp"
#include "net/outbox.hpp"
#include "net/tcp_transport.hpp"

namespace cotick::detail {

/// What a `tcp_stream`, a `connection` and a seat in an `audience` hold: one peer's two queues, their limits, and the
/// tasks that wait on them. Bytes go from the transport through the codec to the inbox, and from the outbox back.
///
/// The kernel may point into the transport, so an endpoint lives until its holders are gone *and* that has stopped.
/// Its job is the flush. endpoint_input.cpp and endpoint_output.cpp have the two directions, and endpoint.cpp its life.
class endpoint final : transport_user, loop_resource, callback_job {
 public:
  enum class origin : std::uint8_t { accepted, connecting };

  /// How a message or a run of bytes is to be queued.
  struct manner {
    std::optional<message_kind> frame_as = std::nullopt;  ///< Absent if the bytes need no framing.
    bool waited_for_room = false;
    topic_id topic = no_topic;
  };

  endpoint(int descriptor, const address& peer, const stream_limits& limits, origin how);

  // Life.

  task<result<>> connected();
  void close();
  /// Closes without waiting for the peer, which has been sent nothing.
  void turn_away();
  void retain() noexcept { ++users_; }
  void release() noexcept;
  /// Between these two it belongs to no loop, and may change threads.
  task<> leave_loop();
  void join_loop();
  void claim_grace(std::shared_ptr<grace_claim> claim) { rare().grace = std::move(claim); }
  std::shared_ptr<grace_claim> grace() const { return rarities_ != nullptr ? rarities_->grace : nullptr; }
  address_share& share_of_address() { return rare().share; }

  void check_thread() const noexcept {
    if (transport_.home() != nullptr) scheduler::check_thread(transport_.home());
  }
  bool is_open() const noexcept { return !closed_ && !failure_; }
  std::error_code error() const noexcept;
  const address& peer() const noexcept { return peer_; }
  void set_peer(const address& behind_proxy) noexcept { peer_ = behind_proxy; }
  address local() const noexcept { return transport_.local_address(); }
  const stream_limits& limits() const noexcept override {
    static constexpr stream_limits defaults;
    return rarities_ != nullptr ? rarities_->limits : defaults;
  }
  void set_limits(const stream_limits& limits);
  void charge_to_budget(std::size_t bytes);
  void set_filter(std::unique_ptr<stream_filter> filter);
  void set_framing(framing& format, std::unique_ptr<framing> owned);
  framing& format() const noexcept { return codec_.format(); }

  // Input. Each `begin` returns whether its `take` would have a result now.

  bool begin_read(std::size_t least);
  result<std::string_view> take_bytes(std::size_t least, std::size_t most);
  void unread(std::size_t count);
  bool begin_receive();
  result<std::string_view> take_message();
  message_kind received_kind() const noexcept { return received_kind_; }
  /// Whatever held the input back may have passed.
  void resume_input();

  // Output.

  bool takes_output() const noexcept { return !failure_ && !output_ended_; }
  std::error_code enqueue(std::string_view bytes, manner how);
  bool may_write() const noexcept;
  void wake_next_writer();
  void end_output();
  std::size_t unsent() const noexcept { return outbox_.size() + transport_.unsent(); }
  task<result<>> flushed();
  std::chrono::milliseconds time_without_progress() const noexcept { return transport_.time_without_progress(); }
  list<input_gate>& pressers() { return rare().pressers; }

  wait_queue reader;
  wait_queue writers;
  admission admitted;

 private:
  using stage = tcp_transport::stage;

  void take_leftovers();
  void check_unfinished_message();

  /// What most peers never need. Apart, it keeps an idle connection near a kilobyte.
  struct rarities {
    explicit rarities(endpoint& owner) : gate(owner), leftovers(owner), message_watch(owner) { gate.set_rates(limits); }

    stream_limits limits;
    wait_queue progress{wait_queue::hand_over::never};  // For connecting, flushing and leaving the loop.
    std::shared_ptr<grace_claim> grace;
    address_share share;
    std::error_code refusal;
    input_gate gate;
    list<input_gate> pressers;
    member_job<endpoint, &endpoint::take_leftovers> leftovers;
    member_job<endpoint, &endpoint::check_unfinished_message> message_watch;
    std::size_t charged_bytes = 0;
    std::uint32_t received_at_watch = 0;
  };

  ~endpoint() = default;

  rarities& rare() { return *(rarities_ != nullptr ? rarities_ : rarities_ = std::make_unique<rarities>(*this)); }
  void note_progress() const {
    if (rarities_ != nullptr) rarities_->progress.wake_all();
  }

  void on_connected(std::error_code error) override;
  void on_input(std::string_view bytes, byte_buffer* buffer) override;
  void on_input_end() override;
  void on_output_taken() override;
  void on_broken(std::error_code why) override;
  void on_stalled() override { disconnect(errc::peer_stalled, disconnect_reason::peer_stalled); }
  void on_stopped() override;

  void on_stop_requested() override;
  void on_loop_end() override;
  void on_shutdown_timeout() override { unsent() != 0 ? transport_.reset() : transport_.stop(); }
  std::size_t bytes_held() const noexcept override;
  void on_over_budget() override { disconnect(errc::over_budget, disconnect_reason::over_budget); }

  void attach();
  void fail(std::error_code why, disconnect_reason reason);
  void disconnect(std::error_code why, disconnect_reason reason);
  void run_out_of_memory();
  void note_reason(disconnect_reason reason) noexcept;
  void part_from_neighbours();

  void check_single_reader() const noexcept;
  void after_filter(std::error_code outcome);
  void end_input(std::error_code why);
  void refuse_input(std::error_code why);
  bool has_input_ended_cleanly() const noexcept { return input_end_ && input_end_ == errc::end_of_stream; }
  std::error_code reason_for_no_input() const noexcept;
  bool has_bytes_to_read();
  bool decode_message();
  bool is_held_back() { return rarities_ != nullptr && inbox_.size() != 0 && wait_at_gate(); }
  bool wait_at_gate();
  void defer_input();
  void watch_for_rest_of_message();
  void note_speaker() noexcept;
  void regulate_input();

  callback_job& flush_job() noexcept { return *this; }
  void flush_soon();
  void flush();
  bool is_output_awaited() const noexcept;
  bool is_congested() const noexcept { return unsent() > limits().outbox / 4; }
  /// Writers stop at half the limit, and leave the rest for `send`.
  bool has_room_to_write() const noexcept { return unsent() <= limits().outbox / 2; }
  void release_pressers();

  std::uint32_t users_ = 1;
  tcp_transport transport_;
  codec codec_;
  std::unique_ptr<rarities> rarities_;

  bool accepted_ : 1;
  bool counts_its_end_ : 1;  // In the statistics. Not before it has connected, and not twice.
  bool closed_ : 1 = false;
  bool input_refused_ : 1 = false;
  bool had_its_share_ : 1 = false;  // Of this turn. `take_leftovers` ends that.
  bool output_ended_ : 1 = false;
  message_kind received_kind_ = message_kind::binary;
  message_kind decoded_kind_ = message_kind::binary;

  std::uint32_t received_ = 0;  // Bytes. Only differences matter, so it may wrap.
  std::uint32_t received_before_turn_ = 0;
  std::uint32_t counted_turn_ = 0;
  inbox inbox_;
  std::size_t needed_ = 0;                 // By the pending read.
  std::optional<std::string_view> taken_;  // A decoded message that waits for its receive, or the latest raw read.
  std::error_code input_end_;

  outbox outbox_;
  backlog_judge backlog_;
  std::error_code failure_;
  address peer_;
};

}  // namespace cotick::detail
