#pragma once

#include <cstddef>
#include <optional>

#include <cotick/net/options.hpp>
#include <cotick/sync/rate_limit.hpp>

namespace cotick::detail {

class endpoint;

/// Holds back the reads of one peer: for the rates in its limits, or because its input is filling an outbox.
///
/// A peer is the *speaker* while the task that read from it runs on. What is then sent to an outbox that is already
/// filling up is charged to the speaker, which is said to *press* on that outbox's peer, its *victim*. It is held to
/// `relay_floor` until the victim has caught up or has stalled. Of several victims it follows the fullest.
class input_gate : public list_node {
 public:
  explicit input_gate(endpoint& owner) noexcept : owner_(owner) {}

  /// One that `floods` is also charged for what other tasks send in this turn, since a room's task may relay for it.
  static void note_speaker(endpoint& speaker, bool floods) noexcept;
  static void forget_speaker(const endpoint& gone) noexcept;
  /// Null if the present step runs for no peer.
  static endpoint* speaker() noexcept;

  void set_rates(const stream_limits& limits);
  void charge(std::size_t bytes, std::size_t messages) noexcept;

  /// `bytes` have just been queued for `victim`. Returns false if that has stalled, and so is to blame itself.
  bool press_on(endpoint& victim, std::size_t bytes);
  /// The victim calls this when it has caught up, or takes no more.
  void release();

  /// If so, it has arranged to tell its owner when to ask again.
  bool holds_back();

  /// Lets go of the loop and of the victim.
  void detach() noexcept;

 private:
  void leave_victim() noexcept;
  void reopen();

  endpoint& owner_;
  endpoint* victim_ = nullptr;  // It has this gate in its list.
  std::optional<rate_limit> bytes_;
  std::optional<rate_limit> messages_;
  std::optional<rate_limit> relayed_;
  member_job<input_gate, &input_gate::reopen> reopening_{*this};
};

}  // namespace cotick::detail
