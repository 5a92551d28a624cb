#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <utility>

#include "cores/grace_period.hpp"

namespace cotick::detail {

/// The connections that `serve` has let in at one port. The cores that serve that port share it.
struct admissions {
  explicit admissions(std::chrono::milliseconds allowed) noexcept : grace(allowed) {}

  const std::chrono::milliseconds grace;
  std::atomic<std::size_t> open = 0;
  std::atomic<std::size_t> moved = 0;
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

/// Makes `serve` wait for a connection that has moved. The stream shares it with the function that it moved to.
class visit : immovable {
 public:
  visit(std::shared_ptr<admissions> port, std::shared_ptr<handler_census> census) noexcept
      : port_(std::move(port)), hold_(std::move(census), port_->grace) {
    ++port_->moved;
  }
  ~visit() { --port_->moved; }

 private:
  std::shared_ptr<admissions> port_;
  grace_hold hold_;
};

}  // namespace cotick::detail
