#include <cotick/cores/offload.hpp>

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "cores/mailbox.hpp"

namespace cotick::detail {
namespace {

class thread_pool final : public destination {
 public:
  /// Finishes the queue first: a save that was handed over must not be lost.
  ~thread_pool() {
    {
      const std::scoped_lock lock(mutex_);
      ending_ = true;
    }
    work_or_end_.notify_all();
    threads_.clear();
  }

  std::error_code try_send(message& sent) override {
    std::unique_lock lock(mutex_);
    if (queue_.size() >= offload_queue_capacity) return errc::queue_full;
    if (queue_.size() >= idle_ && threads_.size() < offload_threads) threads_.emplace_back(&thread_pool::work, this);
    queue_.push_back(&sent);
    wake_one_if_needed(std::move(lock));
    return {};
  }

 private:
  /// A thread inherits the pinning of the loop that started it, and would compete with that loop alone.
  static void unpin() noexcept {
    cpu_set_t mask;
    if (sched_getaffinity(getpid(), sizeof mask, &mask) == 0) sched_setaffinity(0, sizeof mask, &mask);
  }

  void work() {
    pthread_setname_np(pthread_self(), "cotick-offload");
    unpin();
    while (message* const next = take()) next->deliver();
  }

  message* take() {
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
  void wake_one_if_needed(std::unique_lock<std::mutex> lock) {
    if (queue_.empty() || idle_ == 0 || std::exchange(waking_, true)) return;
    lock.unlock();
    work_or_end_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable work_or_end_;
  std::deque<message*> queue_;
  std::size_t idle_ = 0;
  bool waking_ = false;
  bool ending_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace

destination* offload_destination() {
  if (loop::current().io().is_simulated()) return mailbox::current().get();
  static thread_pool pool;
  return &pool;
}

}  // namespace cotick::detail
