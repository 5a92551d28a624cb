#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>

#include <cotick/cores/message.hpp>
#include <cotick/loop/loop.hpp>
#include <cotick/sync/mutex.hpp>

#include "base/owned_descriptor.hpp"

namespace cotick::detail {

/// Where other threads leave messages for one loop. Handles keep it alive after that loop has ended.
///
/// Senders push onto a lock-free stack, which the loop takes whole once a turn. They ring the doorbell, an eventfd,
/// only if the loop has said that it is about to block.
class mailbox final : public destination, work_source, loop_resource, io_events {
 public:
  /// This thread's mailbox. The second form makes it on first use.
  static mailbox* find() noexcept;
  static const std::shared_ptr<mailbox>& current();

  mailbox();

  void set_capacity(std::size_t capacity) noexcept { capacity_ = capacity; }

  std::error_code try_send(message& sent) override;
  /// For replies and requests to stop, which must not be turned away. Returns false if the loop has ended.
  bool send_past_limit(message& sent) noexcept;

  // The rest is for the loop's own thread.

  void start(task<> body);

  /// The tasks of this loop that wait for room at `target` line up here.
  mutex& line_for(const destination& target) { return lines_[&target]; }
  bool is_backed_up(const destination& target) const;

 private:
  bool prepare_to_block() override;
  void collect() override;
  void on_ready(direction way) override;
  void on_loop_end() override;

  bool push(message& sent) noexcept;
  void take_stack(message* replacement) noexcept;
  void deliver_arrivals();

  /// Stands on top of the stack once the loop has ended.
  message* closed_mark() noexcept { return reinterpret_cast<message*>(this); }

  static constexpr std::size_t cache_line = 64;

  alignas(cache_line) std::atomic<message*> newest_ = nullptr;
  std::atomic<std::size_t> queued_ = 0;
  std::atomic<bool> blocking_ = false;
  std::size_t capacity_;
  const owned_descriptor doorbell_;

  alignas(cache_line) loop* home_;
  io_port* port_ = nullptr;
  message* arrivals_ = nullptr;  // Oldest first.
  member_job<mailbox, &mailbox::deliver_arrivals> delivery_{*this};
  std::map<const destination*, mutex> lines_;
  prompt_group tasks_;
};

}  // namespace cotick::detail
