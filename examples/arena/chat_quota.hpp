#pragma once

#include <map>

#include <cotick/cotick.hpp>

namespace arena {

/// How much chat one core lets in. Each line goes to every player, and a new connection would get round a limit on
/// connections, so there is one for each address and one for all together.
class chat_quota {
 public:
  bool try_take(const cotick::address& speaker, std::size_t size) {
    if (sweeps_.try_take())
      std::erase_if(by_address_, [](const auto& entry) { return entry.second.time_until(burst) == 0; });
    const auto cost = static_cast<double>(size);
    cotick::rate_limit& own = by_address_.try_emplace(speaker.subscriber(), burst / 2, burst).first->second;
    return own.try_take(cost) && total_.try_take(cost);
  }

 private:
  static constexpr double burst = 4096;  // Bytes.

  std::map<cotick::address, cotick::rate_limit> by_address_;
  cotick::rate_limit total_{4 * burst, 8 * burst};
  cotick::rate_limit sweeps_{1, 1};
};

}  // namespace arena
