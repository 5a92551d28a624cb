#pragma once

#include <memory>
#include <optional>

#include <cotick/base/bytes.hpp>
#include <cotick/redis/redis.hpp>

struct redisReader;

namespace cotick::redis {

/// Appends one command to `wire`.
byte_buffer encode(std::span<const std::string_view> arguments, byte_buffer wire = {});

template <class... Arguments>
byte_buffer encode_words(const Arguments&... arguments) {
  return encode(std::array<std::string_view, sizeof...(Arguments)>{arguments...});
}

/// Turns bytes into replies, with hiredis's reader.
class reply_parser {
 public:
  reply_parser();
  reply_parser(const reply_parser&) = delete;
  reply_parser& operator=(const reply_parser&) = delete;
  ~reply_parser();

  void feed(std::string_view bytes);

  /// Nothing if more bytes are needed. After an error the parser is of no more use.
  result<std::optional<reply>> next();

 private:
  /// Returns the reply if `value` completes one.
  std::optional<reply> place(reply value);

  reply value_;
  bool is_length_ = false;
  bool is_too_deep_ = false;
  std::vector<std::pair<reply, std::int64_t>> open_arrays_;  // Each with how many elements it lacks.
  redisReader* reader_;
};

}  // namespace cotick::redis
