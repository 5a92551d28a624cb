#include "redis/commands.hpp"

#include <algorithm>
#include <initializer_list>

namespace cotick::redis {
namespace {

struct rule {
  std::string_view name;
  conduct verdict;
  std::string_view subcommand = {};
};

using enum conduct;
constexpr auto rules = std::to_array<rule>({
    {"ASKING", changes_connection},
    {"AUTH", changes_connection},
    {"BLMOVE", blocks},
    {"BLMPOP", blocks},
    {"BLPOP", blocks},
    {"BRPOP", blocks},
    {"BRPOPLPUSH", blocks},
    {"BZMPOP", blocks},
    {"BZPOPMAX", blocks},
    {"BZPOPMIN", blocks},
    {"CLIENT", changes_connection, "CACHING"},
    {"CLIENT", changes_connection, "NO-TOUCH"},
    {"CLIENT", changes_connection, "TRACKING"},
    {"CLIENT", not_one_reply, "REPLY"},
    {"DISCARD", changes_connection},
    {"EXEC", changes_connection},
    {"HELLO", not_one_reply},
    {"MONITOR", not_one_reply},
    {"MULTI", changes_connection},
    {"PSUBSCRIBE", not_one_reply},
    {"PSYNC", not_one_reply},
    {"PUNSUBSCRIBE", not_one_reply},
    {"QUIT", changes_connection},
    {"READONLY", changes_connection},
    {"READWRITE", changes_connection},
    {"REPLCONF", not_one_reply},
    {"RESET", changes_connection},
    {"SCRIPT", not_one_reply, "DEBUG"},
    {"SELECT", changes_connection},
    {"SSUBSCRIBE", not_one_reply},
    {"SUBSCRIBE", not_one_reply},
    {"SUNSUBSCRIBE", not_one_reply},
    {"SYNC", not_one_reply},
    {"UNSUBSCRIBE", not_one_reply},
    {"UNWATCH", changes_connection},
    {"WATCH", changes_connection},
    {"XREAD", blocks},
    {"XREADGROUP", blocks},
});
static_assert(std::ranges::is_sorted(rules, {}, &rule::name));

char capital(char letter) { return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter; }

/// `names` are in capitals.
bool is_among(std::string_view word, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return std::ranges::equal(word, name, {}, capital); });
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

conduct conduct_of(words command) {
  if (command.empty()) return conduct::not_one_reply;
  const char initial = command[0].empty() ? '\0' : capital(command[0][0]);
  for (const rule& each :
       std::ranges::equal_range(rules, initial, {}, [](const rule& known) { return known.name[0]; })) {
    if (!is_among(command[0], {each.name})) continue;
    if (each.name.starts_with("XREAD") && !has_block_option(command)) continue;
    if (each.subcommand.empty() || (command.size() > 1 && is_among(command[1], {each.subcommand}))) return each.verdict;
  }
  return conduct::plain;
}

/// The other blocking commands move an item to another list or mark it as pending, where it can be found again.
std::vector<std::string_view> undoing_of(words command, const reply& popped) {
  const std::vector<reply>& parts = popped.elements;
  if (parts.size() < 2) return {};
  const std::string& key = parts[0].text;
  if (is_among(command[0], {"BLPOP"})) return {"LPUSH", key, parts[1].text};
  if (is_among(command[0], {"BRPOP"})) return {"RPUSH", key, parts[1].text};
  // NX keeps a score that the member has been given since.
  if (is_among(command[0], {"BZPOPMIN", "BZPOPMAX"}) && parts.size() == 3)
    return {"ZADD", key, "NX", parts[2].text, parts[1].text};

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
  return undoing;
}

}  // namespace cotick::redis
