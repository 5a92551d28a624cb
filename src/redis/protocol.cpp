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
    case errc::login_refused: return "Redis refused the password or the database";
    case errc::bad_reply: return "the server does not speak the Redis protocol";
    case errc::not_one_reply: return "this command does not have exactly one reply; for channels use a subscriber";
  }
  return "unknown error";
}

/// The reader calls back for each value, parents first. Elements are added as they arrive, so a claimed count costs
/// no memory; an array grows only when none of its elements is still being filled.
reply& place_for(const redisReadTask* task, reply::kind type) {
  reply& made = task->parent != nullptr ? static_cast<reply*>(task->parent->obj)->elements.emplace_back()
                                        : *static_cast<reply*>(task->privdata);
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
  builders.createArray = [](const redisReadTask* task, auto /*count*/) -> void* {
    return &place_for(task, reply::kind::array);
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
byte_buffer encode(std::span<const std::string_view> arguments) {
  byte_buffer wire;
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
  reader_->privdata = &root_;
}

reply_parser::~reply_parser() { redisReaderFree(reader_); }

void reply_parser::feed(std::string_view bytes) { redisReaderFeed(reader_, bytes.data(), bytes.size()); }

result<std::optional<reply>> reply_parser::next() {
  void* finished = nullptr;
  if (redisReaderGetReply(reader_, &finished) != REDIS_OK || (finished != nullptr && finished != &root_))
    return errc::bad_reply;
  if (finished == nullptr) return std::nullopt;
  return std::exchange(root_, {});
}

}  // namespace cotick::redis
