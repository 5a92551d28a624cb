#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>

#include <cotick/cores/cores.hpp>
#include <cotick/loop/loop_port.hpp>
#include <cotick/sync/mutex.hpp>

#include "base/owned_descriptor.hpp"
#include "cores/grace_period.hpp"

namespace cotick::detail {

/// Where other threads leave messages for one loop. Handles keep it alive after that loop has ended.
///
/// Senders push onto a lock-free stack, which the loop takes whole once a turn. They ring the doorbell, an eventfd,
/// only if the loop has said that it is about to block.
///
/// Once the loop's main task has ended, its locals are gone, and a function sent by an ordinary task might use them.
/// Such messages are then turned away. The exception is a core whose main task returned before the stop, having nothing
/// to do itself: that answers for as long as any core has handlers.
class mailbox final : public destination, work_source, loop_port {
 public:
  /// This thread's mailbox. The second form makes it on first use.
  static mailbox* find() noexcept;
  static const std::shared_ptr<mailbox>& current();

  mailbox();

  void set_limits(const core_options& options) noexcept;

  std::error_code try_send(message& sent) override;
  /// For replies and requests to stop, which must not be turned away. Returns false if the loop has ended.
  bool send_past_limit(message& sent) noexcept;

  /// Has the loop run `function(arguments...)` whatever its state, unless it has ended.
  template <class Function, class... Arguments>
  void notify(Function function, Arguments... arguments) {
    using call = bound_call<Function, Arguments...>;
    auto* const sent = new one_way_call<call>(errand::post, call(function, arguments...));
    if (!send_past_limit(*sent)) sent->drop();
  }

  // The rest is for the loop's own thread.

  void start(const message& delivered, task<> body);

  /// The tasks of this loop that wait for room at `target` line up here.
  mutex& line_for(const destination& target) { return lines_[&target]; }
  bool is_backed_up(const destination& target) const;

  grace_period grace;

 private:
  /// When the messages of ordinary tasks are taken. `while_serving` means while any core has handlers.
  enum class welcome : std::uint8_t { always, while_serving, never };

  bool prepare_to_block() override;
  void collect() override;
  bool begin_grace() override { return grace.begin(); }
  void on_stage_changed() override { publish_state(); }
  void on_ready(direction way) override;
  void on_loop_end() override;

  welcome ordinary_welcome() const noexcept;
  bool lets_in(welcome rule) const noexcept;
  void publish_state() noexcept;
  bool push(message& sent) noexcept;
  void take_stack(message* replacement) noexcept;
  void deliver_arrivals();

  /// Stands on top of the stack once the loop has ended.
  message* closed_mark() noexcept { return reinterpret_cast<message*>(this); }

  static constexpr std::size_t cache_line = 64;

  alignas(cache_line) std::atomic<message*> newest_ = nullptr;
  std::atomic<std::size_t> queued_ = 0;
  std::atomic<bool> blocking_ = false;
  std::atomic<welcome> welcome_ = welcome::always;
  std::atomic<bool> full_of_posts_ = false;
  std::size_t capacity_ = 0;
  std::size_t most_posted_tasks_ = 0;
  const owned_descriptor doorbell_;

  alignas(cache_line) message* arrivals_ = nullptr;  // Oldest first.
  member_job<mailbox, &mailbox::deliver_arrivals> delivery_{*this};
  std::map<const destination*, mutex> lines_;
  library_group tasks_;
  library_group posted_tasks_;
};

}  // namespace cotick::detail
