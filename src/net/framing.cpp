#include <cotick/net/framing.hpp>

#include <climits>

namespace cotick {
namespace {

template <std::size_t HeaderSize>
class length_prefixed final : public framing {
 public:
  decoded decode(const input& from) override {
    if (from.bytes.size() < HeaderSize) return {.needed = HeaderSize};
    std::size_t length = 0;
    for (const char byte : from.bytes.substr(0, HeaderSize))
      length = length << CHAR_BIT | static_cast<unsigned char>(byte);

    if (length > from.limit) return {.error = errc::message_too_long};
    if (from.bytes.size() < HeaderSize + length) return {.needed = HeaderSize + length};
    return {.consumed = HeaderSize + length, .message = from.bytes.substr(HeaderSize, length)};
  }

  std::error_code encode(std::string_view message, message_kind /*kind*/, byte_buffer& to) override {
    if (message.size() >> HeaderSize * CHAR_BIT != 0) return errc::message_too_long;
    char* const header = to.prepare(HeaderSize + message.size());
    for (std::size_t index = 0; index < HeaderSize; ++index) {
      header[HeaderSize - 1 - index] = static_cast<char>(message.size() >> index * CHAR_BIT);
    }
    to.commit(HeaderSize);
    to.append(message);
    return {};
  }

  const void* wire_format() const noexcept override { return this; }
};

class lines final : public framing {
 public:
  decoded decode(const input& from) override {
    const std::size_t end = from.bytes.find('\n', from.seen);
    const bool has_end = end != std::string_view::npos;
    std::string_view line = from.bytes.substr(0, end);
    if (line.ends_with('\r')) line.remove_suffix(1);

    if (line.size() > from.limit) return {.error = errc::message_too_long};
    if (!has_end && (!from.ended || from.bytes.empty())) return {};
    return {.consumed = has_end ? end + 1 : from.bytes.size(), .message = line, .kind = message_kind::text};
  }

  std::error_code encode(std::string_view message, message_kind /*kind*/, byte_buffer& to) override {
    // It would arrive as two messages, and let one player's text forge a line of the server's.
    if (message.find('\n') != std::string_view::npos) return errc::malformed_message;
    to.prepare(message.size() + 1);
    to.append(message);
    to.append("\n");
    return {};
  }

  const void* wire_format() const noexcept override { return this; }
};

constinit length_prefixed<2> u16_instance;
constinit length_prefixed<4> u32_instance;
constinit lines line_instance;

}  // namespace

framing& u16_framing() noexcept { return u16_instance; }
framing& u32_framing() noexcept { return u32_instance; }
framing& line_framing() noexcept { return line_instance; }

}  // namespace cotick
