#include "cores/thread_pool.hpp"

#include <fmt/format.h>

#include "base/background.hpp"

namespace cotick::detail {

std::error_code thread_pool::try_send(message& sent) {
  std::unique_lock lock(mutex_);
  if (queue_.size() >= capacity_) {
    throw std::system_error(errc::queue_full, fmt::format("{} calls already wait for {}", capacity_, name_));
  }
  if (queue_.size() >= idle_ && threads_.size() < most_threads_) add_thread();
  queue_.push_back(&sent);
  wake_one_if_needed(std::move(lock));
  return {};
}

void thread_pool::add_thread() {
  try {
    threads_.emplace_back(&thread_pool::work, this);
  } catch (const std::system_error&) {
    if (threads_.empty()) throw;
  }
}

void thread_pool::join() {
  std::unique_lock lock(mutex_);
  ending_ = true;
  std::vector<std::thread> ending = std::exchange(threads_, {});
  lock.unlock();
  work_or_end_.notify_all();
  // The caller is one of them if an offloaded function has called `exit`.
  for (std::thread& each : ending) each.get_id() == std::this_thread::get_id() ? each.detach() : each.join();
  lock.lock();
  ending_ = false;
}

void thread_pool::work() {
  become_background_thread(name_);
  while (message* const next = take()) next->deliver();
}

message* thread_pool::take() {
  std::unique_lock lock(mutex_);
  ++idle_;
  for (; !ending_ && queue_.empty(); waking_ = false) work_or_end_.wait(lock);
  --idle_;
  if (queue_.empty()) return nullptr;
  message* const next = queue_.front();
  queue_.pop_front();
  wake_one_if_needed(std::move(lock));
  return next;
}

/// Threads wake one at a time, each the next before it starts its call. A burst of short calls then costs few
/// wake-ups, and no call waits behind one that blocks.
void thread_pool::wake_one_if_needed(std::unique_lock<std::mutex> lock) {
  if (queue_.empty() || idle_ == 0 || std::exchange(waking_, true)) return;
  lock.unlock();
  work_or_end_.notify_one();
}

}  // namespace cotick::detail
