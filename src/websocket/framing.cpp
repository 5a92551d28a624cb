#include <wslay/wslay.h>

#include <algorithm>
#include <vector>

#include "websocket/frames.hpp"

namespace cotick::websocket {
namespace {

/// wslay checks the frames and the UTF-8, and answers pings. This joins the fragments, and says when to close.
///
/// A close frame from the peer ends only the input. The reply goes out with `finish`, after the handler's last word.
class websocket_framing final : public framing {
 public:
  explicit websocket_framing(role side) : side_(side) {
    const wslay_event_callbacks callbacks{read_input, write_reply, make_mask, on_frame_start,
                                          on_chunk,   nullptr,     on_message};
    const auto start = side == role::server ? wslay_event_context_server_init : wslay_event_context_client_init;
    if (start(&context_, &callbacks, this) != 0) throw std::bad_alloc();
    wslay_event_config_set_no_buffering(context_, 1);
  }
  websocket_framing(const websocket_framing&) = delete;
  websocket_framing& operator=(const websocket_framing&) = delete;
  ~websocket_framing() override { wslay_event_context_free(context_); }

  decoded decode(const input& from) override {
    input_ = from.bytes;
    if (next_ == whole_.size()) read_frames(from);
    const std::size_t consumed = from.bytes.size() - input_.size();
    if (next_ == whole_.size()) {
      const bool cut_short = from.ended && (in_message_ || unframed_ != 0);
      return {.consumed = consumed, .error = !end_ && cut_short ? cotick::errc::truncated : end_};
    }
    const auto [size, kind] = whole_[next_++];
    const std::string_view message = payloads_.view().substr(0, size);
    payloads_.consume(size);
    return {.consumed = consumed, .message = message, .kind = kind};
  }

  std::error_code encode(std::string_view message, message_kind kind, byte_buffer& to) override {
    // A browser drops its connection over bad text, so one player's bytes could otherwise kick a whole room.
    if (kind == message_kind::text && !is_utf8(message)) return cotick::errc::malformed_message;
    const auto opcode = kind == message_kind::text ? WSLAY_TEXT_FRAME : WSLAY_BINARY_FRAME;
    write_frame(side_, std::exchange(next_is_ping, false) ? WSLAY_PING : opcode, message, to);
    return {};
  }

  void finish(std::error_code why, byte_buffer& to) override {
    const closure last =
        farewell.value_or(closure{why == cotick::errc::shutting_down ? status::going_away : status::normal});
    const std::string code{static_cast<char>(last.code >> 8), static_cast<char>(last.code)};
    write_frame(side_, WSLAY_CONNECTION_CLOSE, last.code == status::none_given ? "" : code + last.reason, to);
  }

  const void* wire_format() const noexcept override {
    static constexpr char unmasked = 0;
    return side_ == role::server ? &unmasked : nullptr;
  }

  std::size_t bytes_held() const noexcept override { return payloads_.capacity(); }

  std::optional<closure> farewell;
  std::optional<closure> peer_farewell;
  std::uint64_t pongs = 0;
  bool next_is_ping = false;

 private:
  /// Then `decode` returns, so that pings, pongs and tiny fragments cannot hold the loop.
  static constexpr int most_frames_at_once = 16;

  struct whole_message {
    std::size_t size;
    message_kind kind;
  };

  void read_frames(const input& from) {
    whole_.clear();
    next_ = 0;
    if (payloads_.empty()) payloads_.clear();
    if (end_ || input_.empty()) return;

    limit_ = from.limit;
    frames_left_ = most_frames_at_once;
    const bool failed = wslay_event_recv(context_) != 0 || wslay_event_get_read_enabled(context_) == 0;
    if (out_of_memory_) throw std::bad_alloc();
    // The close frame that wslay has queued after a failure is of use only for its code.
    byte_buffer discarded;
    reply_ = failed ? &discarded : &from.reply;
    if (wslay_event_want_write(context_) != 0) wslay_event_send(context_);
    if (!failed || end_) return;

    const std::uint16_t code = wslay_event_get_status_code_sent(context_);
    if (code == status::too_big) return end_with(cotick::errc::message_too_long, code);
    end_with(cotick::errc::malformed_message, code == status::invalid_data ? code : status::protocol_error);
  }

  void end_with(cotick::errc why, std::uint16_t code) {
    end_ = why;
    farewell = closure{code};
    wslay_event_shutdown_read(context_);
  }

  /// How much wslay may be given without reaching into the next frame. It misjudges the UTF-8 of a close frame that
  /// comes in pieces, so it gets one only whole.
  std::size_t next_allowance() const noexcept {
    constexpr std::size_t long_form = 126;
    if (unframed_ != 0) return -unframed_;
    if (input_.size() < 2) return 0;
    const std::size_t length = static_cast<unsigned char>(input_[1]) & 0x7fU;
    if (length >= long_form) return long_form;
    const std::size_t size = length + ((input_[1] & 0x80) != 0 ? 6 : 2);
    return (input_[0] & 0x0f) == WSLAY_CONNECTION_CLOSE && input_.size() < size ? 0 : size;
  }

  /// The codes from 1012 to 1014 were registered after the RFC, and wslay takes them for errors. It is shown 1011.
  void disguise_late_close_code(std::span<std::uint8_t> frame) noexcept {
    const bool is_masked = side_ == role::server;
    const std::size_t code_at = is_masked ? 6 : 2;
    if (frame.size() < code_at + 2 || (frame[0] & 0x0f) != WSLAY_CONNECTION_CLOSE || (frame[1] & 0x7f) < 2) return;
    const auto byte = [&](std::size_t index) { return frame[code_at + index] ^ (is_masked ? frame[2 + index] : 0); };
    const auto code = static_cast<std::uint16_t>(byte(0) << 8 | byte(1));
    if (code < status::service_restart || code > status::bad_gateway) return;
    late_close_code_ = code;
    frame[code_at + 1] ^= static_cast<std::uint8_t>(code ^ status::internal_error);
  }

  static websocket_framing& of(void* self) noexcept { return *static_cast<websocket_framing*>(self); }

  static ssize_t read_input(wslay_event_context_ptr context, std::uint8_t* into, std::size_t room, int /*flags*/,
                            void* data) noexcept {
    websocket_framing& self = of(data);
    // Stopping at a whole message leaves the rest in the inbox, where it counts against the limit.
    const bool is_between_frames = self.unframed_ == 0;
    if (self.allowance_ == 0) self.allowance_ = self.next_allowance();
    if (self.input_.empty() || self.allowance_ == 0 || !self.whole_.empty() || self.frames_left_ <= 0) {
      wslay_event_set_error(context, WSLAY_ERR_WOULDBLOCK);
      return -1;
    }
    const std::size_t count = self.input_.copy(reinterpret_cast<char*>(into), std::min(room, self.allowance_));
    if (is_between_frames) self.disguise_late_close_code({into, count});
    self.allowance_ -= count;
    self.input_.remove_prefix(count);
    self.unframed_ += count;
    return static_cast<ssize_t>(count);
  }

  static ssize_t write_reply(wslay_event_context_ptr /*context*/, const std::uint8_t* bytes, std::size_t size,
                             int /*flags*/, void* data) noexcept {
    of(data).reply_->append(bytes_of(std::span(bytes, size)));
    return static_cast<ssize_t>(size);
  }

  static int make_mask(wslay_event_context_ptr /*context*/, std::uint8_t* mask, std::size_t size,
                       void* /*data*/) noexcept {
    fill_randomly({mask, size});
    return 0;
  }

  static void on_frame_start(wslay_event_context_ptr /*context*/, const wslay_event_on_frame_recv_start_arg* frame,
                             void* data) noexcept {
    websocket_framing& self = of(data);
    --self.frames_left_;
    const std::uint64_t length_bytes = frame->payload_length > UINT16_MAX ? 8 : 2;
    self.unframed_ -=
        (self.side_ == role::server ? 6 : 2) + (frame->payload_length > 125 ? length_bytes : 0) + frame->payload_length;
    self.in_control_frame_ = wslay_is_ctrl_frame(frame->opcode) != 0;
    if (self.in_control_frame_) return;
    self.in_message_ = true;
    if (self.partial_size_ + frame->payload_length > self.limit_)
      self.end_with(cotick::errc::message_too_long, status::too_big);
  }

  static void on_chunk(wslay_event_context_ptr /*context*/, const wslay_event_on_frame_recv_chunk_arg* chunk,
                       void* data) noexcept {
    websocket_framing& self = of(data);
    if (self.in_control_frame_ || self.end_) return;
    try {
      self.payloads_.append(bytes_of(std::span(chunk->data, chunk->data_length)));
      self.partial_size_ += chunk->data_length;
    } catch (const std::bad_alloc&) {
      self.out_of_memory_ = true;  // No exception may pass through wslay.
      self.end_with(cotick::errc::over_budget, status::try_again_later);
    }
  }

  static void on_message(wslay_event_context_ptr /*context*/, const wslay_event_on_msg_recv_arg* message,
                         void* data) noexcept {
    websocket_framing& self = of(data);
    if (self.end_) return;
    if (message->opcode == WSLAY_CONNECTION_CLOSE) return self.on_close(*message);
    if (message->opcode == WSLAY_PONG) ++self.pongs;
    if (std::exchange(self.in_control_frame_, false)) return;
    self.in_message_ = false;
    self.whole_.push_back({std::exchange(self.partial_size_, 0),
                           message->opcode == WSLAY_TEXT_FRAME ? message_kind::text : message_kind::binary});
  }

  void on_close(const wslay_event_on_msg_recv_arg& frame) {
    if (frame.msg_length == 1) return end_with(cotick::errc::malformed_message, status::protocol_error);
    const std::string_view payload = bytes_of(std::span(frame.msg, frame.msg_length));
    peer_farewell = payload.empty()
                        ? closure{status::none_given}
                        : closure{late_close_code_.value_or(frame.status_code), std::string(payload.substr(2))};
    end_with(cotick::errc::end_of_stream, peer_farewell->code);
  }

  role side_;
  wslay_event_context_ptr context_ = nullptr;
  std::string_view input_;
  byte_buffer* reply_ = nullptr;
  std::size_t limit_ = 0;

  byte_buffer payloads_;  // The whole messages from `next_` on, then the fragments of the one in progress.
  std::vector<whole_message> whole_;
  std::size_t next_ = 0;
  std::size_t partial_size_ = 0;
  std::uint64_t unframed_ = 0;  // Bytes given to wslay less those of the frames it has begun: 0 between frames.
  std::size_t allowance_ = 0;
  int frames_left_ = 0;
  std::optional<std::uint16_t> late_close_code_;
  bool out_of_memory_ = false;
  bool in_message_ = false;
  bool in_control_frame_ = false;
  std::error_code end_;
};

websocket_framing* framing_of(const connection& peer) { return dynamic_cast<websocket_framing*>(&peer.format()); }

bool may_be_sent(std::uint16_t code) {
  return (code >= status::normal && code <= status::unsupported_data) ||
         (code >= status::invalid_data && code <= status::bad_gateway) || (code >= 3000 && code <= 4999);
}

}  // namespace

std::unique_ptr<framing> make_framing(role side) { return std::make_unique<websocket_framing>(side); }

result<> close(connection& peer, std::uint16_t code, std::string_view reason) {
  constexpr std::size_t longest_reason = 123;
  if (!may_be_sent(code) || reason.size() > longest_reason || !is_utf8(reason)) {
    return std::make_error_code(std::errc::invalid_argument);
  }
  if (websocket_framing* const frames = framing_of(peer)) frames->farewell = closure{code, std::string(reason)};
  peer.close();
  return {};
}

std::optional<closure> peer_closure(const connection& peer) {
  const websocket_framing* const frames = framing_of(peer);
  return frames != nullptr ? frames->peer_farewell : std::nullopt;
}

result<> ping(connection& peer) {
  websocket_framing* const frames = framing_of(peer);
  if (frames == nullptr) return std::make_error_code(std::errc::operation_not_supported);
  frames->next_is_ping = true;
  const result<> sent = peer.send({});
  frames->next_is_ping = false;
  return sent;
}

std::uint64_t pongs_received(const connection& peer) {
  const websocket_framing* const frames = framing_of(peer);
  return frames != nullptr ? frames->pongs : 0;
}

}  // namespace cotick::websocket
