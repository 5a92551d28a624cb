// wslay's frame layer, because its event layer would allocate and copy each message.

#include <openssl/rand.h>
#include <wslay/wslay.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <stdexcept>

#include "websocket/frames.hpp"

namespace cotick::websocket {
namespace {

/// Between whole frames wslay remembers only that it has masked one, so a writer for each role serves a whole thread.
class frame_writer {
 public:
  frame_writer() {
    const wslay_frame_callbacks callbacks{
        .send_callback = append, .recv_callback = nullptr, .genmask_callback = make_mask};
    if (wslay_frame_context_init(&context_, &callbacks, this) != 0) throw std::bad_alloc();
  }
  frame_writer(const frame_writer&) = delete;
  frame_writer& operator=(const frame_writer&) = delete;
  ~frame_writer() { wslay_frame_context_free(context_); }

  void write(wslay_frame_iocb frame, byte_buffer& to) {
    constexpr std::size_t longest_header = 14;
    to.prepare(longest_header + frame.data_length);
    output_ = &to;
    wslay_frame_send(context_, &frame);  // It takes the whole frame, since `append` never refuses.
  }

 private:
  static ssize_t append(const std::uint8_t* bytes, std::size_t size, int /*flags*/, void* self) noexcept {
    static_cast<frame_writer*>(self)->output_->append(bytes_of(std::span(bytes, size)));
    return static_cast<ssize_t>(size);
  }

  static int make_mask(std::uint8_t* mask, std::size_t size, void* /*self*/) noexcept {
    fill_randomly({mask, size});
    return 0;
  }

  wslay_frame_context_ptr context_ = nullptr;
  byte_buffer* output_ = nullptr;
};

}  // namespace

void write_frame(role side, std::uint8_t opcode, std::string_view payload, byte_buffer& to) {
  static thread_local std::array<frame_writer, 2> writers;
  writers[static_cast<std::size_t>(side)].write({.fin = 1,
                                                 .rsv = 0,
                                                 .opcode = opcode,
                                                 .payload_length = payload.size(),
                                                 .mask = side == role::client,
                                                 .data = reinterpret_cast<const std::uint8_t*>(payload.data()),
                                                 .data_length = payload.size()},
                                                to);
}

void fill_randomly(std::span<std::uint8_t> bytes) {
  // A call for the four bytes of each mask would cost more than the rest of the frame.
  static thread_local std::array<std::uint8_t, 1024> stock;
  static thread_local std::size_t left = 0;
  for (std::uint8_t& byte : bytes) {
    if (left == 0 && RAND_bytes(stock.data(), stock.size()) != 1) detail::misuse("OpenSSL has no random bytes to give");
    if (left == 0) left = stock.size();
    byte = stock[--left];
  }
}

bool is_utf8(std::string_view text) noexcept {
  namespace utf = boost::locale::utf;
  for (const char *next = text.data(), *end = next + text.size(); next != end;) {
    const utf::code_point decoded = utf::utf_traits<char>::decode(next, end);
    if (decoded == utf::illegal || decoded == utf::incomplete) return false;
  }
  return true;
}

}  // namespace cotick::websocket
