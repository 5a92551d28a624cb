#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <cotick/loop/loop.hpp>

namespace cotick {
namespace detail {

template <class T>
task<> store_result(task<T> main, std::optional<T>& value) {
  value.emplace(co_await main);
}

template <class T>
T run_on(std::unique_ptr<driver> custom, task<T> main, const loop_options& options) {
  const auto home = std::make_unique<loop>(options, std::move(custom));
  const std::source_location name = main.location();
  if constexpr (std::is_void_v<T>) {
    home->run(std::move(main), name);
  } else {
    std::optional<T> value;
    home->run(store_result(std::move(main), value), name);
    return std::move(*value);  // NOLINT(*-unchecked-optional-access): run throws unless main has returned.
  }
}

class [[nodiscard]] stop_wait : public wait_queue::ticket {
 public:
  explicit stop_wait(wait_queue& waiters) noexcept : ticket(waiters, wait_reason::stop), waiters_(&waiters) {}
  bool await_ready() noexcept { return may_pass(loop::current().has_heard_stop(*waiters_)); }
  void await_resume() noexcept { leave(); }

 private:
  const wait_queue* waiters_;
};

}  // namespace detail

/// Runs a loop on this thread until `main` is done, and returns its value or rethrows its exception.
///
/// Before returning it cancels the tasks that are left, waits for `finally` tasks and offloaded calls, and flushes the
/// sockets. Throws `abandoned_work` if that wait passes `loop_options::finish_timeout`.
template <class T>
T run(task<T> main, loop_options options = {}) {
  return detail::run_on(nullptr, std::move(main), options);
}

/// Begins a graceful shutdown of this loop: listeners close, accepted connections end their input with
/// `errc::shutting_down`, and `stop_requested` resumes.
///
/// If the main task has not returned after `loop_options::shutdown_timeout`, `run` cancels it and throws.
inline void request_stop() { detail::loop::current().request_stop(); }

inline bool stopping() noexcept { return detail::loop::current().stopping(); }

/// Waits until `request_stop` has been called.
///
/// In the main task of a core that runs no `serve`, it also waits until the handlers of the other cores have had their
/// grace, because they may have moved here or be calling here. So that task's locals outlast them.
inline detail::stop_wait stop_requested() noexcept { return detail::stop_wait(detail::loop::current().stop_waiters()); }

}  // namespace cotick
