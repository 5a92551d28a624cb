#pragma once

// Messages are text, with tabs between fields, over skynet's 2-byte framing or a WebSocket.
//
//   from a player                    to a player
//   join NAME [ROOM]                 welcome ID ROOM     refused WHY     name ID NAME
//   move DX DY  (each -1, 0 or 1)    state FRAME PAUSED  then "ID X Y SCORE FLAGS" for each player, an empty field,
//   say TEXT                                             and "ID X Y HOSTILE" for each creature above ground
//   pause, resume                    chat NAME TEXT      rank PLACE SCORE NAME
//   mark TEXT                        mark TEXT           stats ONLINE SERVERS TASKS WAKES LATENESS_US CPU_PERCENT
//   pong                             ping                bye WHY
//   whoami                           you HOST:PORT

#include <charconv>
#include <chrono>
#include <string_view>

namespace arena {

inline constexpr int field_width = 1600;
inline constexpr int field_height = 1000;
inline constexpr std::chrono::milliseconds frame_period{50};

/// Reads the fields of a message in turn. Past the end they are empty.
class fields {
 public:
  explicit fields(std::string_view message) : rest_(message) {}

  std::string_view next() {
    const std::string_view field = rest_.substr(0, rest_.find('\t'));
    rest_.remove_prefix(std::min(field.size() + 1, rest_.size()));
    return field;
  }

  int next_number(int fallback = 0) {
    const std::string_view field = next();
    std::from_chars(field.data(), field.data() + field.size(), fallback);
    return fallback;
  }

 private:
  std::string_view rest_;
};

}  // namespace arena
