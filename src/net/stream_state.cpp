#include "net/stream_state.hpp"

#include <unistd.h>

namespace cotick::detail {

stream_state::stream_state(int descriptor, const address& peer, const stream_limits& limits, origin how)
    : flush_hook([](callback_job& job) { static_cast<stream_state&>(static_cast<flush_hook&>(job)).flush(); }),
      watchdog_hook([](callback_job& job) { static_cast<stream_state&>(static_cast<watchdog_hook&>(job)).watch(); }),
      descriptor_(descriptor),
      accepted_(how == origin::accepted),
      connecting_(how == origin::connecting),
      peer_(peer) {
  if (limits != stream_limits{}) rare().limits = limits;
  join_loop();
  if (connecting_) port_->connect(peer_);
}

task<result<>> stream_state::connected() {
  co_await rare().progress.wait_unless(!connecting_ || failure_, wait_reason::connect);
  co_return failure_;
}

void stream_state::on_connected(std::error_code error) {
  if (error) disconnect(error, disconnect_reason::network_error);
  connecting_ = static_cast<bool>(error);  // One that never connected is no disconnect in the statistics.
  regulate_input();
  note_progress();
}

void stream_state::join_loop() {
  if (descriptor_ < 0 || home_ != nullptr) return;
  moving_ = false;
  home_ = &loop::current();
  home_->enroll(*this);
  ++home_->counters.connections;
  port_ = &home_->io().attach(descriptor_, *this);
  if (home_->stopping()) on_stop_requested();
  regulate_input();
  if (!outbox_.empty() || output_ended_ || filter() != nullptr) home_->before_poll(flush_job());
  if (closing_) arm_watchdog();
  stop_if_finished();
}

task<> stream_state::leave_loop() {
  if (users_ > 1 || !reader.idle() || !writers.idle() || (rarities_ != nullptr && !rarities_->progress.idle())) {
    misuse("a connection that is in an audience, or that another task waits on, cannot move to another core");
  }
  moving_ = port_ != nullptr;
  stop();
  while (home_ != nullptr) {
    co_await rare().progress.wait(wait_reason::output);
  }
  const storage_share old_storage = inbox_.share();
  inbox_.prepare_to_change_threads();
  if (taken_) taken_ = inbox_.lend_copy(*taken_);
}

void stream_state::close() {
  admitted.release();
  if (rarities_ != nullptr) rarities_->grace.reset();
  if (closing_) return;
  closing_ = true;
  if (!input_end_) input_end_ = errc::closed;
  note_reason(peer_ended_ ? disconnect_reason::peer_closed : disconnect_reason::closed);
  end_output();
  inbox_.discard();
  wake_everyone();

  // A move that was called off. Whichever loop has the stream now still flushes it.
  if (moving_ && home_ == nullptr && scheduler::find() != nullptr) join_loop();
  if (port_ == nullptr) return;
  if (connecting_) return stop();

  // Closing with input unread would send a reset, which can destroy output that the peer has not read yet.
  heard_from_peer_ = true;
  regulate_input();
  watchdog().cancel();
  arm_watchdog();
  stop_if_finished();
}

void stream_state::release() noexcept {
  if (--users_ != 0 || home_ != nullptr) return;
  if (descriptor_ >= 0) ::close(descriptor_);  // It was on its way to a core, and the thread has no loop.
  delete this;
}

/// The connection is broken. Input that has already arrived can still be read.
void stream_state::fail(std::error_code why, disconnect_reason reason) {
  if (!failure_) failure_ = why;
  note_reason(reason);
  outbox_.take_queued();
  if (!send_in_flight_) outbox_.sending.clear();
  writers.wake_all();
  note_progress();
  stop_if_finished();
}

/// Drops the peer without waiting for anything more from it.
void stream_state::disconnect(std::error_code why, disconnect_reason reason) {
  resets_ = true;
  fail(why, reason);
  end_input(why);
  stop();
}

void stream_state::note_reason(disconnect_reason reason) noexcept {
  if (reason_ || home_ == nullptr || connecting_) return;
  reason_ = reason;
  ++home_->counters.disconnects[static_cast<std::size_t>(reason)];
}

void stream_state::stop_if_finished() {
  const bool output_over = failure_ || output_shut_;
  if ((output_over && peer_ended_) || (failure_ && closing_)) stop();
}

void stream_state::stop() {
  if (port_ == nullptr) return;
  std::exchange(port_, nullptr)->stop();
  watchdog().cancel();
  flush_job().cancel();
  input_resting_ = false;
}

void stream_state::on_stopped() {
  loop& home = *home_;
  if (!moving_) {
    note_reason(disconnect_reason::peer_closed);
    resets_ ? home.io().reset(descriptor_) : home.io().close(descriptor_);
    descriptor_ = -1;
    outbox_.sending.clear();
  }
  send_in_flight_ = receiving_ = false;
  --home.counters.connections;
  home.retire(*this);
  home_ = nullptr;
  note_progress();

  if (moving_ && closing_) return join_loop();
  if (users_ == 0) delete this;
}

void stream_state::on_stop_requested() {
  // Outgoing streams are left alone: saving the players may still need the database.
  if (!accepted_) return;
  // Its reader may be in a room's group, where `serve` cannot see it. One with no reader may never be closed.
  if (admitted.port() != nullptr && !reader.idle() && grace() == nullptr)
    claim_grace(std::make_shared<grace_claim>(admitted.port()));
  end_input(errc::shutting_down);
}

void stream_state::on_loop_end() {
  close();
  if (port_ != nullptr) arm_watchdog();  // The loop has just dropped every timer.
}

void stream_state::on_shutdown_timeout() {
  resets_ = !outbox_.empty();
  moving_ = false;
  stop();
}

void stream_state::wake_everyone() {
  reader.wake_all();
  writers.wake_all();
  note_progress();
}

std::error_code stream_state::error() const noexcept {
  return failure_ || rarities_ == nullptr ? failure_ : rarities_->refusal;
}

address stream_state::local() const noexcept {
  return home_ != nullptr ? home_->io().local_address(descriptor_) : address{};
}

void stream_state::set_limits(const stream_limits& limits) {
  rare().limits = limits;
  regulate_input();
  wake_next_writer();
}

void stream_state::set_framing(framing& format, std::unique_ptr<framing> owned) {
  framing_ = &format;
  if (owned != nullptr) rare().owned_framing = std::move(owned);
  taken_.reset();
  needed_ = 0;
}

}  // namespace cotick::detail
