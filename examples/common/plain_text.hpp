#pragma once

#include <algorithm>
#include <string>
#include <string_view>

/// What a player typed, trimmed, with spaces for control characters: it must not steer anyone's terminal or parser.
inline std::string plain_text(std::string_view typed) {
  std::string text(typed);
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' ' || byte == '\x7f'; }, ' ');
  text.erase(text.find_last_not_of(' ') + 1);
  text.erase(0, text.find_first_not_of(' '));
  return text;
}
