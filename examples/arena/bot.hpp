#pragma once

#include <cstdint>
#include <string>

#include <cotick/cotick.hpp>

namespace arena {

/// What one well-behaved bot saw.
struct bot_record {
  std::int64_t snapshots = 0;
  std::int64_t marks = 0;   ///< Numbered messages that came back in order.
  std::int64_t faults = 0;  ///< Marks or snapshots that were lost, doubled or out of order.
  std::int64_t disconnects = 0;
  std::string last_disconnect;

  void operator+=(const bot_record& other) {
    snapshots += other.snapshots;
    marks += other.marks;
    faults += other.faults;
    disconnects += other.disconnects;
    if (other.disconnects != 0) last_disconnect = other.last_disconnect;
  }
};

/// Plays until cancelled, and joins again whenever it is disconnected.
cotick::task<> play(cotick::address server, int number, bot_record& record);

/// Floods, stalls, resets and sends rubbish until cancelled, to show that the others do not suffer.
cotick::task<> misbehave(cotick::address server, int number);

}  // namespace arena
