#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <utility>

#include <cotick/base/address.hpp>

namespace cotick::detail {

/// Which of this machine's addresses each peer of a UDP socket has written to. A reply must leave from the same one, or
/// the peer's system drops it; left alone, the kernel would choose by the route.
///
/// Senders can be forged, so it remembers only the latest: at least one generation of them, and at most two. For
/// the same reason it keeps them in trees: they could be chosen to collide in a hash.
class reply_routes {
 public:
  void note(const address& peer, const address& local) {
    if (recent_.size() >= generation_size) {
      std::swap(recent_, older_);
      recent_.clear();
    }
    recent_[peer] = local;
  }

  /// Nothing for a peer that has not written, which leaves the choice to the kernel.
  std::optional<address> find(const address& peer) const {
    for (const auto* const routes : {&recent_, &older_}) {
      if (const auto found = routes->find(peer); found != routes->end()) return found->second;
    }
    return std::nullopt;
  }

 private:
  static constexpr std::size_t generation_size = 32768;

  std::map<address, address> recent_;
  std::map<address, address> older_;
};

}  // namespace cotick::detail
