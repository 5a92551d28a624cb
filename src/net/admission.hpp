#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <cotick/base/address.hpp>

#include "cores/grace_period.hpp"

namespace cotick::detail {

/// The connections that `serve` has let in at one port. The cores that serve that port share it.
struct admissions {
  explicit admissions(std::chrono::milliseconds allowed) noexcept : grace(allowed) {}

  const std::chrono::milliseconds grace;
  std::atomic<std::size_t> open = 0;
  std::atomic<std::size_t> awaited = 0;  ///< See `grace_claim`.

  /// Only under a limit for each address. It is a tree, because peers could choose addresses that collide in a hash.
  std::map<address, std::size_t> by_subscriber;
  std::mutex subscribers_mutex;
};

/// One connection's place among them. Its stream holds it until it is closed, on whichever core.
class admission : immovable {
 public:
  admission() = default;
  ~admission() { release(); }

  bool try_take(const std::shared_ptr<admissions>& port, std::size_t limit) noexcept {
    if (port->open++ < limit) return (port_ = port) != nullptr;
    --port->open;
    return false;
  }

  void release() noexcept {
    if (port_ != nullptr) --std::exchange(port_, nullptr)->open;
  }

  /// Null for a stream that did not come from `serve`.
  const std::shared_ptr<admissions>& port() const noexcept { return port_; }

 private:
  std::shared_ptr<admissions> port_;
};

/// One connection's place among those from its address.
class address_share : immovable {
 public:
  address_share() = default;
  ~address_share() { release(); }

  bool try_take(const std::shared_ptr<admissions>& port, const address& peer, std::size_t limit) {
    const std::scoped_lock lock(port->subscribers_mutex);
    entry_ = port->by_subscriber.try_emplace(peer.subscriber()).first;
    if (entry_->second >= limit) return false;
    ++entry_->second;
    port_ = port;
    return true;
  }

  void release() noexcept {
    const std::shared_ptr<admissions> port = std::exchange(port_, nullptr);
    if (port == nullptr) return;
    const std::scoped_lock lock(port->subscribers_mutex);
    if (--entry_->second == 0) port->by_subscriber.erase(entry_);
  }

 private:
  std::shared_ptr<admissions> port_;
  std::map<address, std::size_t>::iterator entry_;
};

/// Makes `serve` wait for a connection that its handler may no longer have: one that has moved, or that some task was
/// reading at the stop. The stream holds it until it is closed, and so does the function that it moved to.
class grace_claim : immovable {
 public:
  /// With a `census`, the other cores wait for it too.
  explicit grace_claim(std::shared_ptr<admissions> port, std::shared_ptr<handler_census> census = {}) noexcept
      : port_(std::move(port)) {
    ++port_->awaited;
    if (census != nullptr) hold_.emplace(std::move(census), port_->grace);
  }
  ~grace_claim() { --port_->awaited; }

 private:
  std::shared_ptr<admissions> port_;
  std::optional<grace_hold> hold_;
};

}  // namespace cotick::detail
