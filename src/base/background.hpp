#pragma once

// What the library's own threads have in common: those of the log, of `offload` and of name lookups.

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <memory>

namespace cotick::detail {

/// Names the calling thread, and frees it from the pinning of the loop that started it, with which it would compete.
inline void become_background_thread(const char* name) noexcept {
  pthread_setname_np(pthread_self(), name);
  cpu_set_t mask;
  if (sched_getaffinity(getpid(), sizeof mask, &mask) == 0) sched_setaffinity(0, sizeof mask, &mask);
}

/// The one `T` of this process. It is never destroyed, because its threads may outlive `main`.
///
/// The child of a `fork` has none of those threads, and may have a lock that one of them held, so it gets a new `T`.
template <class T>
class per_process {
 public:
  static T& get() {
    if (T* const existing = find()) return *existing;
    [[maybe_unused]] static const int registered =
        pthread_atfork(nullptr, nullptr, [] { forks.fetch_add(1, std::memory_order_relaxed); });
    auto made = std::make_unique<entry>();
    entry* seen = made->inherited = newest.load();
    const bool still_missing = seen == nullptr || seen->fork != made->fork;
    return still_missing && newest.compare_exchange_strong(seen, made.get()) ? made.release()->value : seen->value;
  }

  /// Null until the first `get`.
  static T* find() noexcept {
    entry* const found = newest.load();
    return found != nullptr && found->fork == forks.load(std::memory_order_relaxed) ? &found->value : nullptr;
  }

 private:
  struct entry {
    T value;
    unsigned fork = forks.load(std::memory_order_relaxed);
    entry* inherited = nullptr;  // Keeps the parent's in sight of a leak checker.
  };

  static inline std::atomic<entry*> newest = nullptr;
  static inline std::atomic<unsigned> forks = 0;
};

}  // namespace cotick::detail
