#include "net/endpoint.hpp"

#include <algorithm>

namespace cotick::detail {
namespace {

constexpr std::size_t largest_charge = std::size_t{1} << 40;  // So that no sum of them wraps.

}  // namespace

endpoint::endpoint(int descriptor, const address& peer, const stream_limits& limits, origin how)
    : callback_job([](callback_job& job) { static_cast<endpoint&>(job).flush(); }),
      transport_(descriptor, *this),
      accepted_(how == origin::accepted),
      counts_its_end_(accepted_),
      peer_(peer) {
  if (limits != stream_limits{}) set_limits(limits);
  attach();
  accepted_ ? regulate_input() : transport_.connect(peer_);
}

task<result<>> endpoint::connected() {
  co_await rare().progress.wait_unless(!transport_.is(stage::connecting), wait_reason::connect);
  co_return failure_;
}

void endpoint::on_connected(std::error_code error) {
  if (error) disconnect(error, disconnect_reason::network_error);
  counts_its_end_ = is_open();
  regulate_input();
  note_progress();
}

void endpoint::attach() {
  loop& home = loop::current();
  transport_.attach(home);
  home.enroll(*this);
  ++home.counters.connections;
  if (home.stopping()) on_stop_requested();
}

void endpoint::join_loop() {
  if (!transport_.is(stage::away)) return;
  attach();
  loop::current().buffers().note_growth(bytes_held());
  flush_soon();
  regulate_input();
  if (closed_) transport_.linger();
}

task<> endpoint::leave_loop() {
  if (users_ > 1 || !reader.idle() || !writers.idle() || (rarities_ != nullptr && !rarities_->progress.idle())) {
    misuse("a connection that is in an audience, or that another task waits on, cannot move to another core");
  }
  transport_.leave();
  while (transport_.home() != nullptr) co_await rare().progress.wait(wait_reason::output);
  part_from_neighbours();
  inbox_.stop_sharing(taken_);
}

/// Cuts every tie to this thread but the transport's.
void endpoint::part_from_neighbours() {
  input_gate::forget_speaker(*this);
  had_its_share_ = false;
  if (rarities_ == nullptr) return;
  release_pressers();
  rarities_->gate.detach();
  if (closed_) rarities_->charged_bytes = 0;
  rarities_->leftovers.cancel();
  rarities_->message_watch.cancel();
}

void endpoint::close() {
  admitted.release();
  if (rarities_ != nullptr) rarities_->grace.reset();
  if (closed_) return;
  closed_ = true;
  if (!input_end_) input_end_ = errc::closed;
  note_reason(transport_.has_input_ended() ? disconnect_reason::peer_closed : disconnect_reason::closed);
  end_output();
  inbox_.discard();
  codec_.drop_backlog();
  part_from_neighbours();
  reader.wake_all();
  writers.wake_all();
  note_progress();

  // A move that was called off. Whichever loop has the endpoint now still flushes it.
  if (scheduler::find() != nullptr) join_loop();
  if (transport_.is(stage::gone) && rarities_ != nullptr) rarities_->share.release();
  regulate_input();
  transport_.linger();
}

void endpoint::turn_away() {
  close();
  transport_.stop();
}

void endpoint::release() noexcept {
  if (--users_ == 0 && transport_.home() == nullptr) delete this;
}

void endpoint::on_broken(std::error_code why) {
  // These are how the kernel reports that its probes, or its retries of a send, went unanswered.
  const bool vanished = why == std::errc::timed_out || why == std::errc::host_unreachable;
  fail(why, vanished ? disconnect_reason::peer_vanished : disconnect_reason::network_error);
}

/// Nothing more can be sent. Input that has already arrived can still be read.
void endpoint::fail(std::error_code why, disconnect_reason reason) {
  if (!failure_) failure_ = why;
  note_reason(reason);
  outbox_.take();
  writers.wake_all();
  release_pressers();
  note_progress();
}

/// Drops the peer without waiting for anything more from it.
void endpoint::disconnect(std::error_code why, disconnect_reason reason) {
  transport_.reset();
  fail(why, reason);
  if (!input_end_) input_end_ = why;
  // The cause may be the decoding of this very peer's input, so the reader is seen to afterwards.
  if (reader.has_waiters()) loop::current().run_as_leftover(rare().leftovers);
}

void endpoint::run_out_of_memory() {
  inbox_.discard();
  codec_.drop_backlog();
  input_refused_ = true;  // The framing may have been interrupted halfway.
  on_over_budget();
  loop::current().buffers().make_room();
}

void endpoint::note_reason(disconnect_reason reason) noexcept {
  if (!counts_its_end_ || scheduler::find() == nullptr) return;
  counts_its_end_ = false;
  ++loop::current().counters.disconnects[static_cast<std::size_t>(reason)];
}

void endpoint::on_stopped() {
  loop& home = loop::current();
  --home.counters.connections;
  home.retire(*this);
  flush_job().cancel();
  note_progress();
  if (transport_.is(stage::away)) return closed_ ? join_loop() : void();

  note_reason(disconnect_reason::peer_closed);
  if (failure_ == errc::over_budget) {
    inbox_.discard();
    codec_.drop_backlog();
  }
  if (closed_ && rarities_ != nullptr) rarities_->share.release();
  if (users_ == 0) delete this;
}

void endpoint::on_stop_requested() {
  // Outgoing streams are left alone: saving the players may still need the database.
  if (!accepted_) return;
  // Its reader may be in a room's group, where `serve` cannot see it. One with no reader may never be closed.
  if (admitted.port() != nullptr && !reader.idle() && grace() == nullptr)
    claim_grace(std::make_shared<grace_claim>(admitted.port()));
  end_input(errc::shutting_down);
}

void endpoint::on_loop_end() {
  close();
  transport_.linger();  // Also if it was closed before: the loop has just dropped every timer.
}

std::size_t endpoint::bytes_held() const noexcept {
  if (transport_.is(stage::stopping)) return 0;  // It is about to let go of them.
  const std::size_t charged = rarities_ != nullptr ? rarities_->charged_bytes : 0;
  return charged + inbox_.bytes_held() + codec_.bytes_held() + outbox_.bytes_held() + transport_.bytes_held();
}

void endpoint::charge_to_budget(std::size_t bytes) {
  if (closed_) return;
  const std::size_t before = std::exchange(rare().charged_bytes, std::min(bytes, largest_charge));
  if (bytes > before) loop::current().buffers().note_growth(rare().charged_bytes - before);
}

std::error_code endpoint::error() const noexcept {
  return failure_ || rarities_ == nullptr ? failure_ : rarities_->refusal;
}

void endpoint::set_limits(const stream_limits& limits) {
  rare().limits = limits;
  rare().gate.set_rates(limits);
  resume_input();
  wake_next_writer();
}

void endpoint::set_framing(framing& format, std::unique_ptr<framing> owned) {
  codec_.set_framing(format, std::move(owned));
  taken_.reset();
  needed_ = 0;
}

void endpoint::set_filter(std::unique_ptr<stream_filter> filter) {
  if (!outbox_.empty()) {
    // What is queued already must go out as it is.
    if (!transport_.can_send()) misuse("flush a stream before giving it a filter");
    transport_.send(outbox_.take(), true);
  }
  codec_.set_filter(std::move(filter));

  byte_buffer wire;
  wire.append(inbox_.view());
  inbox_.discard();
  const std::error_code earlier_end = std::exchange(input_end_, {});
  after_filter(codec_.filter_input(wire.view(), inbox_));
  transport_.has_input_ended() ? on_input_end() : end_input(earlier_end);
}

}  // namespace cotick::detail
