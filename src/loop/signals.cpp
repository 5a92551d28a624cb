// A handler and an eventfd, because signalfd works only if every thread blocks the signal, and a library cannot see
// to that.

#include <cotick/loop/signals.hpp>

#include <fmt/format.h>
#include <sys/eventfd.h>

#include <atomic>
#include <bit>
#include <csignal>
#include <mutex>
#include <thread>

#include <cotick/loop/descriptor_watch.hpp>

#include "base/owned_descriptor.hpp"

namespace cotick {
namespace {

constexpr int last_signal = 64;

constexpr std::uint64_t bit_of(int signal) noexcept { return std::uint64_t{1} << (signal - 1); }

/// What the handler needs to know about one set. The handler takes no lock, so it sees only atomics.
struct subscriber {
  std::atomic<std::uint64_t> wanted = 0;
  std::atomic<std::uint64_t> caught = 0;
  std::atomic<subscriber*> next = nullptr;
  detail::owned_descriptor doorbell{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "cannot catch signals"};
};

class registry {
 public:
  static void add(subscriber& added) {
    const std::scoped_lock lock(mutex);
    added.next = first.load();
    first = &added;
  }

  static void subscribe(subscriber& who, int signal) {
    const std::scoped_lock lock(mutex);
    const bool in_range = signal >= 1 && signal <= last_signal;
    if (in_range && (who.wanted.fetch_or(bit_of(signal)) & bit_of(signal)) != 0) return;
    if (!in_range || !install(signal)) {
      if (in_range) who.wanted &= ~bit_of(signal);
      throw std::system_error(detail::system_code(EINVAL), fmt::format("cannot catch signal {}", signal));
    }
  }

  static void remove(subscriber& removed) noexcept {
    const std::scoped_lock lock(mutex);
    for (int signal = 1; signal <= last_signal; ++signal) {
      disposition& entry = disposition_of(signal);
      if ((removed.wanted & bit_of(signal)) != 0 && --entry.users == 0) sigaction(signal, &entry.original, nullptr);
    }
    std::atomic<subscriber*>* link = &first;
    while (*link != &removed) link = &link->load()->next;
    *link = removed.next.load();
    while (handlers_running != 0) std::this_thread::yield();  // One on another thread may still hold `removed`.
  }

 private:
  struct disposition {
    int users;
    struct sigaction original;
  };

  static disposition& disposition_of(int signal) noexcept { return dispositions[static_cast<std::size_t>(signal - 1)]; }

  static bool install(int signal) noexcept {
    disposition& entry = disposition_of(signal);
    struct sigaction action{};
    action.sa_handler = handle;
    action.sa_flags = SA_RESTART;
    if (entry.users == 0 && sigaction(signal, &action, &entry.original) != 0) return false;
    ++entry.users;
    return true;
  }

  static void handle(int signal) noexcept {
    const int interrupted_errno = errno;
    ++handlers_running;
    for (subscriber* each = first; each != nullptr; each = each->next) {
      if ((each->wanted & bit_of(signal)) == 0) continue;
      each->caught |= bit_of(signal);
      eventfd_write(each->doorbell.get(), 1);
    }
    --handlers_running;
    errno = interrupted_errno;
  }

  static inline std::mutex mutex;
  static inline std::array<disposition, last_signal> dispositions{};
  static inline std::atomic<subscriber*> first = nullptr;
  static inline std::atomic<int> handlers_running = 0;
};

}  // namespace

class signal_set::subscription : public subscriber, detail::immovable {
 public:
  subscription() { registry::add(*this); }
  ~subscription() { registry::remove(*this); }

  descriptor_watch watch{doorbell.get()};
};

signal_set::signal_set(std::span<const int> signals) {
  if (detail::loop::current().io().is_simulated()) return;
  subscription_ = std::make_unique<subscription>();
  for (const int signal : signals) registry::subscribe(*subscription_, signal);
}

signal_set::signal_set(signal_set&& other) noexcept = default;
signal_set& signal_set::operator=(signal_set&& other) noexcept = default;
signal_set::~signal_set() = default;

task<result<int>> signal_set::next() {
  if (subscription_ == nullptr) {
    wait_queue never_woken;
    co_await never_woken.wait(wait_reason::descriptor);
  }
  subscription& state = *subscription_;
  for (;;) {
    eventfd_t rings = 0;
    eventfd_read(state.doorbell.get(), &rings);
    if (const std::uint64_t caught = state.caught) {
      const int signal = std::countr_zero(caught) + 1;
      state.caught &= ~bit_of(signal);
      co_return signal;
    }
    const result<> woken = co_await state.watch.readable();
    if (!woken) co_return woken.error();
  }
}

}  // namespace cotick
