#include "redis/commands.hpp"

#include <algorithm>
#include <initializer_list>

namespace cotick::redis {
namespace {

/// `names` are in capitals.
bool is_among(std::string_view word, std::initializer_list<std::string_view> names) {
  const auto capital = [](char letter) { return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter; };
  return std::ranges::any_of(names, [&](std::string_view name) { return std::ranges::equal(word, name, {}, capital); });
}

bool begins(words command, std::string_view name, std::initializer_list<std::string_view> subcommands) {
  return command.size() > 1 && is_among(command[0], {name}) && is_among(command[1], subcommands);
}

/// XREAD and XREADGROUP have options up to STREAMS. The names of a group and a consumer could look like them.
bool has_block_option(words command) {
  for (std::size_t index = 1; index < command.size() && !is_among(command[index], {"STREAMS"}); ++index) {
    if (is_among(command[index], {"BLOCK"})) return true;
    if (is_among(command[index], {"GROUP"})) index += 2;
  }
  return false;
}

}  // namespace

std::error_code objection_to(words command) {
  if (command.empty() || begins(command, "CLIENT", {"REPLY"}) || begins(command, "SCRIPT", {"DEBUG"}) ||
      is_among(command[0], {"SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE", "UNSUBSCRIBE", "PUNSUBSCRIBE", "SUNSUBSCRIBE",
                            "MONITOR", "SYNC", "PSYNC", "REPLCONF", "HELLO"})) {
    return errc::not_one_reply;
  }
  if (begins(command, "CLIENT", {"TRACKING", "CACHING", "NO-TOUCH"}) ||
      is_among(command[0], {"MULTI", "EXEC", "DISCARD", "WATCH", "UNWATCH", "SELECT", "AUTH", "RESET", "QUIT",
                            "READONLY", "READWRITE", "ASKING"})) {
    return errc::changes_connection;
  }
  return {};
}

bool blocks(words command) {
  return is_among(command[0], {"BLPOP", "BRPOP", "BLMPOP", "BRPOPLPUSH", "BLMOVE", "BZPOPMIN", "BZPOPMAX", "BZMPOP"}) ||
         (is_among(command[0], {"XREAD", "XREADGROUP"}) && has_block_option(command));
}

/// The other blocking commands move an item to another list or mark it as pending, where it can be found again.
std::optional<byte_buffer> undoing_of(words command, const reply& popped) {
  const std::vector<reply>& parts = popped.elements;
  if (parts.size() < 2) return std::nullopt;
  const std::string& key = parts[0].text;
  if (is_among(command[0], {"BLPOP"})) return encode_words("LPUSH", key, parts[1].text);
  if (is_among(command[0], {"BRPOP"})) return encode_words("RPUSH", key, parts[1].text);
  // NX keeps a score that the member has been given since.
  if (is_among(command[0], {"BZPOPMIN", "BZPOPMAX"}) && parts.size() == 3)
    return encode_words("ZADD", key, "NX", parts[2].text, parts[1].text);

  std::vector<std::string_view> undoing;
  if (is_among(command[0], {"BLMPOP"}) && command.size() >= 3) {
    // It ends in LEFT or RIGHT, and then perhaps in COUNT and a number.
    const std::string_view side = is_among(command.back(), {"LEFT", "RIGHT"}) ? command.back() : command.last(3)[0];
    undoing = {is_among(side, {"LEFT"}) ? "LPUSH" : "RPUSH", key};
    for (std::size_t left = parts[1].elements.size(); left > 0; --left)
      undoing.emplace_back(parts[1].elements[left - 1].text);
  } else if (is_among(command[0], {"BZMPOP"})) {
    undoing = {"ZADD", key, "NX"};
    for (const reply& pair : parts[1].elements) {
      if (pair.elements.size() == 2) undoing.insert(undoing.end(), {pair.elements[1].text, pair.elements[0].text});
    }
  }
  if (undoing.empty()) return std::nullopt;
  return encode(undoing);
}

}  // namespace cotick::redis
