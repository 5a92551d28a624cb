#include "redis/protocol.hpp"

#include <hiredis/hiredis.h>

#include <charconv>
#include <new>

#include <cotick/base/error_category.hpp>

namespace cotick::redis {
namespace {

std::string describe_error(int code) {
  switch (static_cast<errc>(code)) {
    case errc::command_failed: return "Redis answered with an error";
    case errc::connection_lost: return "the connection to Redis was lost; the command may have run";
    case errc::login_refused: return "Redis refused the password, the database or the connection";
    case errc::bad_reply: return "the server does not speak the Redis protocol";
    case errc::not_one_reply: return "this command does not have exactly one reply; for channels use a subscriber";
    case errc::not_atomic: return "Redis refused to begin a transaction, and ran its commands one by one";
    case errc::changes_connection:
      return "this command would change the connection that all tasks share; use transaction, or the options";
  }
  return "unknown error";
}

/// A reply is copied and destroyed by recursion.
constexpr std::size_t deepest_nesting = 128;

reply& place_for(const redisReadTask* task, reply::kind type) {
  reply& made = *static_cast<reply*>(task->privdata);
  made.type = type;
  return made;
}

redisReplyObjectFunctions make_builders() noexcept {
  redisReplyObjectFunctions builders{};
  builders.createString = [](const redisReadTask* task, char* bytes, std::size_t size) -> void* {
    const reply::kind plain = task->type == REDIS_REPLY_STATUS ? reply::kind::status : reply::kind::string;
    reply& made = place_for(task, task->type == REDIS_REPLY_ERROR ? reply::kind::error : plain);
    made.text.assign(bytes, size);
    return &made;
  };
  builders.createInteger = [](const redisReadTask* task, long long value) -> void* {
    reply& made = place_for(task, reply::kind::integer);
    made.integer = value;
    return &made;
  };
  builders.createNil = [](const redisReadTask* task) -> void* { return &place_for(task, reply::kind::nil); };
  builders.freeObject = [](void* /*owned_by_the_parser*/) {};
  return builders;
}

}  // namespace

std::error_code make_error_code(errc code) noexcept {
  static const cotick::detail::error_category instance("cotick.redis", describe_error);
  return {static_cast<int>(code), instance};
}

/// Not redisFormatCommandArgv, whose malloc and sprintf cost a third of a pipelined command.
byte_buffer encode(std::span<const std::string_view> arguments, byte_buffer wire) {
  const auto append_count = [&wire](char kind, std::size_t count) {
    std::array<char, 24> line{kind};
    wire.append({line.data(), std::to_chars(&line[1], line.data() + line.size(), count).ptr});
    wire.append("\r\n");
  };
  append_count('*', arguments.size());
  for (const std::string_view argument : arguments) {
    append_count('$', argument.size());
    wire.append(argument);
    wire.append("\r\n");
  }
  return wire;
}

reply_parser::reply_parser() {
  static redisReplyObjectFunctions builders = make_builders();
  reader_ = redisReaderCreateWithFunctions(&builders);
  if (reader_ == nullptr) throw std::bad_alloc();
  reader_->privdata = &value_;
}

reply_parser::~reply_parser() { redisReaderFree(reader_); }

void reply_parser::feed(std::string_view bytes) { redisReaderFeed(reader_, bytes.data(), bytes.size()); }

result<std::optional<reply>> reply_parser::next() {
  for (;;) {
    if (reader_->ridx == -1) {  // Between two values.
      if (reader_->pos == reader_->len) return std::nullopt;
      // The reader of hiredis 0.14 gives up on deep arrays. So it is shown an array's length as an integer.
      char& type = reader_->buf[reader_->pos];
      is_length_ = type == '*';
      if (is_length_) type = ':';
    }
    void* finished = nullptr;
    if (redisReaderGetReply(reader_, &finished) != REDIS_OK || (finished != nullptr && finished != &value_))
      return errc::bad_reply;
    if (finished == nullptr) return std::nullopt;
    if (!is_length_ && open_arrays_.empty()) return std::exchange(value_, {});
    if (std::optional<reply> whole = place(std::exchange(value_, {}))) return whole;
  }
}

/// Elements are added as they arrive, so a claimed length costs no memory.
std::optional<reply> reply_parser::place(reply value) {
  if (is_length_) {
    const std::int64_t length = std::exchange(value.integer, 0);
    value.type = length < 0 ? reply::kind::nil : reply::kind::array;
    if (length > 0) {
      open_arrays_.emplace_back(std::move(value), length);
      is_too_deep_ |= open_arrays_.size() > deepest_nesting;
      return std::nullopt;
    }
  }
  for (; !open_arrays_.empty(); open_arrays_.pop_back()) {
    auto& [array, missing] = open_arrays_.back();
    if (!is_too_deep_) array.elements.push_back(std::move(value));
    if (--missing != 0) return std::nullopt;
    value = std::move(array);
  }
  if (!std::exchange(is_too_deep_, false)) return value;
  return reply{
      .type = reply::kind::error, .integer = 0, .text = "the reply is nested more than 128 deep", .elements = {}};
}

}  // namespace cotick::redis
