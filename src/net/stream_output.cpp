#include <algorithm>

#include "net/refusal.hpp"
#include "net/stream_state.hpp"

namespace cotick::detail {
namespace {

/// How often a stream with output pending checks on its peer, and how long a closed one listens for more input.
constexpr std::chrono::milliseconds watch_interval{250};

}  // namespace

std::error_code stream_state::output_error() const noexcept {
  if (failure_) return failure_;
  return output_ended_ ? errc::closed : std::error_code{};
}

std::error_code stream_state::enqueue(const outgoing& what) {
  if (const std::error_code error = output_error()) return error;

  const std::size_t queued_before = outbox_.queued.size();
  if (!what.frame_as) {
    outbox_.queued.append(what.bytes);
  } else if (what.bytes.size() > limits().message) {
    return rare().refusal = refuse_send(what.bytes.size(), peer_, errc::message_too_long);
  } else if (const std::error_code error = framing_->encode(what.bytes, *what.frame_as, outbox_.queued)) {
    return rare().refusal = refuse_send(what.bytes.size(), peer_, error);
  }
  const std::size_t added = outbox_.queued.size() - queued_before;

  if (what.topic != nullptr) {
    outbox_.withdraw(what.topic);
    outbox_.mark_replaceable(what.topic, added);
    if (!queue_kept_short_) home_->io().keep_send_queue_short(descriptor_);
    queue_kept_short_ = true;
  }
  if (!outbox_.admit(added, limits().outbox, what.waited_for_room)) {
    disconnect(errc::outbox_full, disconnect_reason::outbox_full);
    return errc::outbox_full;
  }
  if (what.frame_as) ++home_->counters.messages_sent;
  if (port_ != nullptr) home_->before_poll(flush_job());
  return {};
}

bool stream_state::may_write() const noexcept {
  return output_error() || (writers.idle() && outbox_.has_room_to_write(limits().outbox));
}

void stream_state::wake_next_writer() {
  if (writers.woken() == 0 && outbox_.has_room_to_write(limits().outbox)) writers.wake_one();
}

void stream_state::end_output() {
  if (output_error()) return;
  output_ended_ = true;
  if (framing_ != nullptr) framing_->finish(input_end_, outbox_.queued);
  writers.wake_all();
  if (port_ != nullptr) home_->before_poll(flush_job());
}

task<result<>> stream_state::flushed() {
  bool exists = true;
  while (exists && is_open() && !outbox_.empty()) exists = co_await rare().progress.wait(wait_reason::output);
  if (!exists) co_return errc::closed;
  co_return failure_ || outbox_.empty() ? failure_ : errc::closed;
}

void stream_state::flush() {
  if (send_in_flight_ || failure_ || output_shut_) return;
  const bool is_remainder = !outbox_.sending.empty();
  if (!is_remainder) fill_send_buffer();
  if (port_ == nullptr) return;

  if (!outbox_.sending.empty()) {
    send_in_flight_ = true;
    const std::string_view bytes = outbox_.sending.view();
    // What a short send left has to wait for room, and more may be queued behind it.
    is_remainder || is_output_awaited() ? port_->send(bytes) : port_->send_unawaited(bytes);
    arm_watchdog();
  } else if (output_ended_) {
    output_shut_ = true;
    if (!peer_ended_) home_->io().shutdown_output(descriptor_);
    stop_if_finished();
  }
}

bool stream_state::is_output_awaited() const noexcept {
  return output_ended_ || !writers.idle() || (rarities_ != nullptr && !rarities_->progress.idle());
}

/// Filtering as late as this lets a whole turn's messages share one TLS record, and keeps snapshots replaceable.
void stream_state::fill_send_buffer() {
  byte_buffer plain = outbox_.take_queued();
  if (filter() == nullptr) {
    outbox_.sending = std::move(plain);
  } else if (filter_finished_) {
    return;
  } else if (const std::error_code error = filter()->encode(plain.view(), outbox_.sending)) {
    disconnect(error, disconnect_reason::protocol_error);
  } else if (output_ended_) {
    filter_finished_ = true;
    filter()->finish(outbox_.sending);
  }
}

void stream_state::on_sent(result<std::size_t> count) {
  send_in_flight_ = false;
  if (!count) return fail(count.error(), disconnect_reason::network_error);
  home_->counters.bytes_sent += *count;
  with_kernel_ += static_cast<std::int64_t>(*count);
  outbox_.sending.consume(*count);
  if (outbox_.sending.empty() || failure_) outbox_.sending.clear();

  if (outbox_.empty()) note_progress();
  wake_next_writer();
  if (port_ != nullptr && (!outbox_.empty() || output_ended_ || filter() != nullptr)) home_->before_poll(flush_job());
}

/// Armed by a send and left to lapse, which is cheaper than a timer for each send.
void stream_state::arm_watchdog() {
  if (watchdog().pending()) return;
  last_progress_tick_ = home_->now();
  home_->schedule(watchdog(), last_progress_tick_ + std::max<std::int64_t>(watch_interval / home_->options().tick, 1));
}

void stream_state::watch() {
  input_resting_ = false;
  regulate_input();
  if (!send_in_flight_ && !closing_) return;
  // A send completes only once a large part of the kernel's buffer is free, so ask what the peer really took.
  const auto unacknowledged = static_cast<std::int64_t>(home_->io().unacknowledged(descriptor_));
  const bool progressed = unacknowledged < std::exchange(with_kernel_, unacknowledged);
  const std::int64_t quiet_since = progressed ? home_->now() : last_progress_tick_;

  const bool peer_is_quiet = !heard_from_peer_;
  heard_from_peer_ = false;
  if (closing_ && output_shut_ && unacknowledged == 0 && peer_is_quiet) return stop();

  const auto quiet_for = (home_->now() - quiet_since) * home_->options().tick;
  if (std::chrono::floor<std::chrono::milliseconds>(quiet_for) >=
      (closing_ ? limits().close_timeout : limits().stall_timeout)) {
    return outbox_.empty() ? stop() : disconnect(errc::peer_stalled, disconnect_reason::peer_stalled);
  }
  arm_watchdog();
  last_progress_tick_ = quiet_since;
}

}  // namespace cotick::detail
