#include <algorithm>

#include "net/endpoint.hpp"

namespace cotick::detail {
namespace {

/// A peer's share of a turn. The rest of its input waits until the others have been served. Neither limit is met by
/// messages that a task takes, whose share the scheduler sets; they are for input that is dropped or yields nothing.
constexpr std::uint32_t most_bytes_in_turn = 1 << 20;
constexpr std::uint32_t most_bytes_after_stall = 64 << 10;  // So that the long turn after it reaches every peer.
constexpr int most_steps_without_message = 8;

/// A peer that has this much unread is sending faster than it is served.
constexpr std::size_t smallest_flood = 4096;

/// This much input in each `message_timeout` counts as an upload, and not as a stalled message.
constexpr std::uint32_t least_progress = 16 << 10;

}  // namespace

void endpoint::on_input(std::string_view bytes, byte_buffer* buffer) try {
  loop& home = *transport_.home();
  const auto turn = static_cast<std::uint32_t>(home.counters.turns);
  if (std::exchange(counted_turn_, turn) != turn) received_before_turn_ = received_;
  received_ += static_cast<std::uint32_t>(bytes.size());

  if (input_end_) {
    // Nobody will read it.
  } else if (codec_.has_filter()) {
    after_filter(codec_.filter_input(bytes, inbox_));
  } else if (buffer == nullptr || !inbox_.try_adopt(*buffer)) {
    inbox_.append(bytes);
  }
  resume_input();
  if (received_ - received_before_turn_ >= (home.is_catching_up() ? most_bytes_after_stall : most_bytes_in_turn)) {
    defer_input();
    transport_.want_input(false);
  }
  home.buffers().check();
} catch (const std::bad_alloc&) {
  run_out_of_memory();
}

void endpoint::after_filter(std::error_code outcome) {
  flush_soon();  // The filter may have a reply.
  if (outcome == errc::end_of_stream) return end_input(outcome);
  if (outcome) disconnect(outcome, disconnect_reason::protocol_error);
}

/// The end comes behind the codec's backlog, so `take_leftovers` calls this again.
void endpoint::on_input_end() {
  // A failed send takes the socket's error, after which a reset reads like a clean end.
  codec_.backlog_size() != 0 ? resume_input() : end_input(failure_ ? failure_ : codec_.meaning_of_end());
}

void endpoint::end_input(std::error_code why) {
  if (!input_end_) input_end_ = why;
  resume_input();
}

/// The framing has ended the input. The connection stays open for a last word.
void endpoint::refuse_input(std::error_code why) {
  input_refused_ = true;
  input_end_ = why;
  inbox_.discard();
  if (why == errc::end_of_stream) return note_reason(disconnect_reason::peer_closed);
  rare().refusal = why;
  note_reason(disconnect_reason::protocol_error);
}

void endpoint::resume_input() {
  if (reader.has_waiters() && (input_end_ || inbox_.size() >= needed_)) {
    if (codec_.has_framing() ? decode_message() : has_bytes_to_read()) reader.wake_one();
  }
  regulate_input();
}

/// Reads while there is room. Input that nobody will take any more is read and dropped, but only after a close.
void endpoint::regulate_input() {
  const std::size_t backlog = input_end_ ? 0 : codec_.backlog_size();
  if (backlog != 0) loop::current().run_as_leftover(rare().leftovers);
  const bool has_room = inbox_.size() + backlog < std::max(limits().inbox, needed_);
  const bool is_wanted = closed_ || (!input_end_ && has_room);
  if (!is_wanted || !had_its_share_) transport_.want_input(is_wanted);
}

void endpoint::defer_input() {
  if (had_its_share_) return;
  had_its_share_ = true;
  ++loop::current().counters.inputs_deferred;
  loop::current().run_as_leftover(rare().leftovers);
}

void endpoint::take_leftovers() try {
  had_its_share_ = false;
  if (!input_end_ && codec_.backlog_size() != 0) {
    ++loop::current().counters.inputs_deferred;
    after_filter(codec_.filter_backlog(inbox_));
    if (transport_.has_input_ended()) on_input_end();
  }
  resume_input();
  loop::current().buffers().check();
} catch (const std::bad_alloc&) {
  run_out_of_memory();
}

std::error_code endpoint::reason_for_no_input() const noexcept {
  return inbox_.size() != 0 && has_input_ended_cleanly() ? errc::truncated : input_end_;
}

void endpoint::check_single_reader() const noexcept {
  check_thread();
  if (!reader.idle()) misuse("two tasks read one stream at the same time; let one read, and pass on what it gets");
}

/// Only a client of ours is slowed for what it causes. A reply from a database, say, is not to be held up.
void endpoint::note_speaker() noexcept {
  if (accepted_) input_gate::note_speaker(*this, inbox_.size() >= smallest_flood);
}

bool endpoint::wait_at_gate() {
  if (!rare().gate.holds_back()) return false;
  if (!accepted_ || !loop::current().stopping()) return true;
  // The backlog could outlast the grace, and the handler would never get to say goodbye.
  inbox_.discard();
  input_end_ = errc::shutting_down;
  return false;
}

bool endpoint::has_bytes_to_read() { return (input_end_ || inbox_.size() >= needed_) && !is_held_back(); }

bool endpoint::begin_read(std::size_t least) {
  check_single_reader();
  inbox_.reclaim();
  taken_.reset();
  needed_ = least;
  regulate_input();
  return has_bytes_to_read();
}

result<std::string_view> endpoint::take_bytes(std::size_t least, std::size_t most) {
  needed_ = 0;
  if (closed_) return errc::closed;
  if (inbox_.size() < least) return reason_for_no_input();
  taken_ = inbox_.take(most);
  if (rarities_ != nullptr) rarities_->gate.charge(taken_->size(), 0);
  note_speaker();
  return {*taken_, inbox_.share()};
}

void endpoint::unread(std::size_t count) {
  if (count == 0 || closed_) return;
  if (!taken_ || count > taken_->size()) misuse("unread was given more bytes than the latest read returned");
  inbox_.put_back(taken_->substr(taken_->size() - count));
  taken_->remove_suffix(count);
}

bool endpoint::begin_receive() {
  check_single_reader();
  if (taken_ || closed_) return true;
  inbox_.reclaim();
  needed_ = 0;
  const bool ready = decode_message();
  regulate_input();
  return ready;
}

/// Returns whether a receive has its answer: a message in `taken_`, or the end of the input.
bool endpoint::decode_message() try {
  for (int steps = 0; !taken_ && !closed_ && !input_refused_; ++steps) {
    if (steps == most_steps_without_message) defer_input();
    if (had_its_share_ || is_held_back()) {
      needed_ = 0;  // The framing has not seen all that is there.
      return false;
    }
    byte_buffer reply;
    const framing::decoded step = codec_.decode(inbox_, has_input_ended_cleanly(), limits().message, reply);
    step.message ? void(taken_ = inbox_.lend(*step.message)) : inbox_.reclaim();
    decoded_kind_ = step.kind;
    needed_ = taken_ ? 0 : std::max(step.needed, inbox_.size() + 1);
    if (rarities_ != nullptr) rarities_->gate.charge(step.consumed, taken_ ? 1 : 0);
    if (step.error) refuse_input(step.error);
    if (!reply.empty()) enqueue(reply.view(), {});  // NOLINT(*-unused-return-value): a failure sticks.
    if (step.consumed == 0) break;
  }
  watch_for_rest_of_message();
  loop::current().buffers().check();
  return taken_ || input_end_;
} catch (const std::bad_alloc&) {
  run_out_of_memory();
  return true;
}

inline void endpoint::watch_for_rest_of_message() {
  if (taken_ || input_end_ || inbox_.size() + codec_.bytes_held() == 0) {
    if (rarities_ != nullptr && rarities_->message_watch.pending()) rarities_->message_watch.cancel();
  } else if (!rare().message_watch.pending()) {
    rare().received_at_watch = received_;
    loop::current().schedule(rare().message_watch, delay(limits().message_timeout).deadline(loop::current()));
  }
}

void endpoint::check_unfinished_message() {
  const bool progressed = received_ - rare().received_at_watch >= least_progress;
  // The rest may have come while no task was receiving. If it is still missing, decoding starts the watch again.
  if (decode_message()) reader.wake_one();
  if (rare().message_watch.pending() && !progressed)
    disconnect(errc::message_stalled, disconnect_reason::message_stalled);
}

result<std::string_view> endpoint::take_message() {
  if (closed_) return errc::closed;
  if (!taken_) return reason_for_no_input();
  ++loop::current().counters.messages_received;
  note_speaker();
  received_kind_ = decoded_kind_;
  const std::string_view message = *taken_;
  taken_.reset();
  return {message, inbox_.share()};
}

}  // namespace cotick::detail
