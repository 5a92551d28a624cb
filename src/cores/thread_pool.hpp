#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include <cotick/cores/message.hpp>

namespace cotick::detail {

/// Threads for calls that block. They are started as they are needed, and a pool is never destroyed.
class thread_pool : public destination {
 public:
  thread_pool(const char* name, std::size_t most_threads, std::size_t capacity) noexcept
      : name_(name), most_threads_(most_threads), capacity_(capacity) {}

  /// Nobody waits for room here, since a cancel would lose the call. Throws `std::system_error` instead, if the queue
  /// is full or no thread can be started.
  std::error_code try_send(message& sent) final;

  /// Finishes the queue and ends the threads.
  void join();

 protected:
  ~thread_pool() = default;

 private:
  void add_thread();
  void work();
  message* take();
  void wake_one_if_needed(std::unique_lock<std::mutex> lock);

  const char* name_;
  std::size_t most_threads_;
  std::size_t capacity_;

  std::mutex mutex_;
  std::condition_variable work_or_end_;
  std::deque<message*> queue_;
  std::size_t idle_ = 0;
  bool waking_ = false;
  bool ending_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace cotick::detail
