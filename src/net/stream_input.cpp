#include <algorithm>

#include "net/stream_state.hpp"

namespace cotick::detail {

void stream_state::on_received(result<std::string_view> bytes) {
  if (bytes && !bytes->empty()) {
    if (!input_end_) store_input(*bytes);
    return note_input(bytes->size());
  }

  peer_ended_ = true;
  receiving_ = false;
  if (!bytes) fail(bytes.error(), disconnect_reason::network_error);
  // A failed send takes the socket's error, after which a reset reads like a clean end.
  end_input(failure_ ? failure_ : filter() != nullptr ? filter()->on_input_end() : errc::end_of_stream);
  stop_if_finished();
}

void stream_state::on_received_buffer(byte_buffer& bytes) {
  const std::size_t size = bytes.size();
  if (input_end_ || filter() != nullptr || !inbox_.try_adopt(bytes)) return on_received(bytes.view());
  note_input(size);
}

void stream_state::note_input(std::size_t arrived) {
  home_->counters.bytes_received += arrived;
  heard_from_peer_ = true;
  notify_reader();
  limit_input_of_this_turn(arrived);
  regulate_input();
}

void stream_state::store_input(std::string_view wire) {
  if (filter() == nullptr) return inbox_.append(wire);
  byte_buffer plain;
  const std::error_code error = filter()->decode(wire, plain);
  inbox_.append(plain.view());
  if (port_ != nullptr) home_->before_poll(flush_job());
  if (error == errc::end_of_stream) return end_input(error);
  if (error) disconnect(error, disconnect_reason::protocol_error);
}

void stream_state::set_filter(std::unique_ptr<stream_filter> added) {
  if (filter() != nullptr) misuse("a stream was given a second filter");
  // What is queued already goes out as it is, so it joins the bytes that are past the filter.
  if (send_in_flight_ && !outbox_.queued.empty()) misuse("flush a stream before giving it a filter");
  if (!send_in_flight_) outbox_.sending.append(outbox_.take_queued().view());
  rare().filter = std::move(added);

  byte_buffer wire;
  wire.append(inbox_.view());
  inbox_.discard();
  const std::error_code socket_end = std::exchange(input_end_, {});
  store_input(wire.view());
  if (socket_end) end_input(socket_end == errc::end_of_stream ? filter()->on_input_end() : socket_end);
  regulate_input();
}

void stream_state::end_input(std::error_code why) {
  if (!input_end_) input_end_ = why;
  notify_reader();
  regulate_input();
}

void stream_state::notify_reader() {
  if (!reader.has_waiters()) return;
  const bool enough = input_end_ || inbox_.size() >= needed_;
  if (enough && (framing_ == nullptr || decode_message())) reader.wake_one();
}

/// Input that is dropped or yields no message, such as a flood of pongs, never fills the inbox and would hold the loop.
void stream_state::limit_input_of_this_turn(std::size_t arrived) {
  constexpr std::uint32_t most_bytes_in_turn = 1 << 20;
  const auto turn = static_cast<std::uint32_t>(home_->counters.turns);
  if (std::exchange(counted_turn_, turn) != turn) bytes_in_turn_ = 0;
  bytes_in_turn_ += static_cast<std::uint32_t>(arrived);
  if (bytes_in_turn_ <= most_bytes_in_turn || port_ == nullptr) return;
  input_resting_ = true;
  arm_watchdog();
  home_->schedule(watchdog(), 0);
}

/// Reads while there is room. Input that nobody will take any more is read and dropped, but only while closing.
void stream_state::regulate_input() {
  const bool has_room = inbox_.size() < std::max(limits().inbox, needed_);
  const bool wanted = !peer_ended_ && !connecting_ && !input_resting_ && (closing_ || (!input_end_ && has_room));
  if (port_ == nullptr || wanted == receiving_) return;
  receiving_ = wanted;
  wanted ? port_->start_receiving() : port_->pause_input();
}

void stream_state::check_single_reader() const noexcept {
  check_thread();
  if (!reader.idle()) misuse("two tasks read one stream at the same time; let one read, and pass on what it gets");
}

bool stream_state::begin_read(std::size_t least) {
  check_single_reader();
  inbox_.reclaim();
  taken_.reset();
  needed_ = least;
  regulate_input();
  return input_end_ || inbox_.size() >= least;
}

result<std::string_view> stream_state::take_bytes(std::size_t least, std::size_t most) {
  needed_ = 0;
  if (closing_) return errc::closed;
  if (inbox_.size() < least)
    return inbox_.size() != 0 && input_end_ == errc::end_of_stream ? errc::truncated : input_end_;
  taken_ = inbox_.take(most);
  return {*taken_, inbox_.share()};
}

void stream_state::unread(std::size_t count) {
  if (count == 0 || closing_) return;
  if (!taken_ || count > taken_->size()) misuse("unread was given more bytes than the latest read returned");
  inbox_.put_back(taken_->substr(taken_->size() - count));
  taken_->remove_suffix(count);
}

bool stream_state::begin_receive() {
  check_single_reader();
  if (taken_ || closing_) return true;
  inbox_.reclaim();
  const bool ready = decode_message();
  regulate_input();
  return ready;
}

/// Returns whether a receive has its answer: a message in `taken_`, or the end of the input.
bool stream_state::decode_message() {
  while (!taken_ && !closing_ && !input_refused_) {
    byte_buffer reply;
    const framing::decoded step = framing_->decode({.bytes = inbox_.view(),
                                                    .seen = seen_,
                                                    .ended = input_end_ == errc::end_of_stream,
                                                    .limit = limits().message,
                                                    .reply = reply});
    if (step.consumed > inbox_.size()) misuse("a framing consumed more bytes than it was given");
    inbox_.take(step.consumed);
    if (step.message) taken_ = inbox_.lend(*step.message);
    decoded_kind_ = step.kind;
    seen_ = taken_ || step.consumed != 0 ? 0 : inbox_.size();
    needed_ = taken_ ? 0 : std::max(step.needed, inbox_.size() + 1);
    if (!taken_) inbox_.reclaim();
    if (step.error) refuse_input(step.error);
    if (!reply.empty()) enqueue({.bytes = reply.view()});  // NOLINT(*-unused-return-value): a failure sticks.
    if (step.consumed == 0) break;
  }
  return taken_ || input_end_;
}

/// The framing has ended the input. The connection stays open for a last word.
void stream_state::refuse_input(std::error_code why) {
  input_refused_ = true;
  input_end_ = why;
  inbox_.discard();
  if (why == errc::end_of_stream) return note_reason(disconnect_reason::peer_closed);
  rare().refusal = why;
  note_reason(disconnect_reason::protocol_error);
}

result<std::string_view> stream_state::take_message() {
  if (closing_) return errc::closed;
  if (!taken_) return inbox_.size() != 0 && input_end_ == errc::end_of_stream ? errc::truncated : input_end_;
  if (home_ != nullptr) ++home_->counters.messages_received;
  received_kind_ = decoded_kind_;
  const std::string_view message = *taken_;
  taken_.reset();
  return {message, inbox_.share()};
}

}  // namespace cotick::detail
