#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <cotick/net/connection.hpp>

namespace cotick {

/// A set of connections to broadcast to. A message is encoded once for each wire format among them.
///
/// Sending never suspends and runs no handler. A peer whose input is relayed faster than the members take it is
/// slowed, and a member that falls too far behind is disconnected. The sends return an error only if the message is one
/// that some member cannot carry.
class audience {
 public:
  using bound_to_loop = void;

  /// Membership. Destroying it leaves the audience; it may outlive both the audience and the connection.
  class [[nodiscard("the member leaves as soon as its seat is destroyed")]] seat : detail::list_node {
   public:
    using bound_to_loop = void;

    seat() = default;
    seat(seat&& other) noexcept { *this = std::move(other); }
    seat& operator=(seat&& other) noexcept;
    ~seat() { leave(); }

    void leave() noexcept;

   private:
    friend audience;
    friend detail::list<seat>;

    audience* audience_ = nullptr;
    detail::endpoint* member_ = nullptr;
  };

  audience() = default;
  audience(const audience&) = delete;
  audience& operator=(const audience&) = delete;
  ~audience();

  seat join(connection& member);

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }

  result<> send(std::string_view message, message_kind kind = message_kind::binary) {
    return broadcast(message, kind, nullptr, false);
  }

  result<> send_except(const connection& skipped, std::string_view message, message_kind kind = message_kind::binary) {
    return broadcast(message, kind, &detail::stream_access::state(skipped), false);
  }

  /// For snapshots: first withdraws this audience's previous `send_latest` from each member that has not been sent it
  /// yet, so a lagging player gets fresh state and no backlog. Other messages keep their order.
  result<> send_latest(std::string_view message, message_kind kind = message_kind::binary) {
    return broadcast(message, kind, nullptr, true);
  }

 private:
  result<> broadcast(std::string_view message, message_kind kind, const detail::endpoint* skipped, bool replaces);

  detail::list<seat> seats_;
  std::size_t size_ = 0;
  std::uint64_t topic_ = 0;            // Its address would not do: the next audience may have the same one.
  seat* next_in_broadcast_ = nullptr;  // A framing of the user's may make members leave.
};

}  // namespace cotick
