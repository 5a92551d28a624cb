#include "net/endpoint.hpp"
#include "net/refusal.hpp"

namespace cotick::detail {

std::error_code endpoint::enqueue(std::string_view bytes, manner how) try {
  if (!takes_output()) return failure_ ? failure_ : errc::closed;

  const std::size_t queued_before = outbox_.size();
  if (!how.frame_as) {
    outbox_.back().append(bytes);
  } else if (bytes.size() > limits().message) {
    return rare().refusal = refuse_send(bytes.size(), peer_, errc::message_too_long);
  } else if (const std::error_code error = format().encode(bytes, *how.frame_as, outbox_.back())) {
    return rare().refusal = refuse_send(bytes.size(), peer_, error);
  }
  const std::size_t added = outbox_.size() - queued_before;

  loop& home = loop::current();
  if (how.topic != no_topic) {
    outbox_.replace(how.topic, added);
    transport_.keep_queue_short();
  }
  // A message that waited for room, or that replaces another, makes no backlog that its speaker has to answer for.
  const bool adds_pressure = !how.waited_for_room && how.topic == no_topic && is_congested();
  endpoint* const speaker = adds_pressure ? input_gate::speaker() : nullptr;
  const bool was_pressed = speaker != nullptr && speaker->rare().gate.press_on(*this, added) && speaker != this;
  if (const auto why =
          backlog_.judge({home.counters.turns, added, unsent(), how.waited_for_room, was_pressed}, limits())) {
    disconnect(*why, why == errc::outbox_full ? disconnect_reason::outbox_full : disconnect_reason::burst_too_large);
    return failure_;
  }
  if (how.frame_as) ++home.counters.messages_sent;
  flush_soon();
  home.buffers().check();
  return failure_;
} catch (const std::bad_alloc&) {
  run_out_of_memory();
  return failure_;
}

bool endpoint::may_write() const noexcept { return !takes_output() || (writers.idle() && has_room_to_write()); }

void endpoint::wake_next_writer() {
  if (writers.has_waiters() && writers.woken() == 0 && has_room_to_write()) writers.wake_one();
}

void endpoint::release_pressers() {
  if (rarities_ != nullptr) rarities_->pressers.for_each([](input_gate& each) { each.release(); });
}

void endpoint::end_output() try {
  if (!takes_output()) return;
  output_ended_ = true;
  if (codec_.has_framing()) format().finish(input_end_, outbox_.back());
  writers.wake_all();
  flush_soon();
} catch (const std::bad_alloc&) {
  run_out_of_memory();
}

task<result<>> endpoint::flushed() {
  bool exists = true;
  while (exists && is_open() && unsent() != 0) exists = co_await rare().progress.wait(wait_reason::output);
  if (!exists) co_return errc::closed;
  co_return failure_ || unsent() == 0 ? failure_ : errc::closed;
}

/// While a send is in flight there is no need: its end asks again.
void endpoint::flush_soon() {
  if (transport_.can_send()) transport_.home()->before_poll(flush_job());
}

/// Filtering as late as this lets a whole turn's messages share one TLS record, and keeps snapshots replaceable.
void endpoint::flush() try {
  if (!transport_.can_send()) return;
  result<byte_buffer> wire = codec_.filter_output(outbox_.take(), output_ended_);
  if (!wire) return disconnect(wire.error(), disconnect_reason::protocol_error);
  if (!transport_.can_send()) return;  // The filter is the user's code, and may have done anything.
  if (!wire->empty()) {
    transport_.send(std::move(*wire), is_output_awaited());
    transport_.home()->buffers().check();
  } else if (output_ended_) {
    transport_.shut_output();
  }
} catch (const std::bad_alloc&) {
  run_out_of_memory();
}

bool endpoint::is_output_awaited() const noexcept {
  const bool has_rare_waiters = rarities_ != nullptr && !(rarities_->progress.idle() && rarities_->pressers.empty());
  return output_ended_ || !writers.idle() || has_rare_waiters;
}

void endpoint::on_output_taken() {
  if (unsent() == 0) note_progress();
  if (!is_congested()) release_pressers();
  wake_next_writer();
  if (!outbox_.empty() || output_ended_ || codec_.has_filter()) flush_soon();
}

}  // namespace cotick::detail
