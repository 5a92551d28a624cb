#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/owned_descriptor.hpp"
#include "io/epoll/epoll_port.hpp"
#include "io/kernel_driver.hpp"

namespace cotick::detail {
namespace {

class epoll_driver final : public kernel_driver {
 public:
  explicit epoll_driver(std::chrono::nanoseconds batch_wait) : batch_wait_(batch_wait) {
    // Edge-triggered, so that an expiry need not be read: setting the timer again clears it.
    epoll_event interest{.events = EPOLLIN | EPOLLET, .data = {.ptr = nullptr}};
    if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, timer_.get(), &interest) < 0) {
      throw std::system_error(system_code(errno), failure);
    }
  }

  ~epoll_driver() override { run_ports(); }

  std::string_view name() const noexcept override { return "epoll"; }

  io_port& attach(int descriptor, io_events& events) override { return *new epoll_port(context_, descriptor, events); }

  void submit() override { run_ports(); }

  bool poll(const wait_plan& plan) override {
    if (plan.wake_at && plan.wake_at != tick_time_) arm_tick(*plan.wake_at);
    const int count = plan.may_block && context_.unfinished.empty() ? wait(plan) : take_events(0);
    for (const epoll_event& event : std::span(events_).first(count < 0 ? 0 : static_cast<std::size_t>(count))) {
      if (event.data.ptr != nullptr) static_cast<epoll_port*>(event.data.ptr)->signal(event.events);
    }
    run_ports();
    for (int left = most_further_reads; left > 0 && !context_.unfinished.empty(); --left) {
      static_cast<epoll_port*>(context_.unfinished.pop_front())->take_input();
    }
    run_ports();
    return count == batch_size || !context_.unfinished.empty();
  }

 private:
  static constexpr const char* failure = "cannot start epoll";
  static constexpr int batch_size = 64;
  static constexpr int most_further_reads = 16;

  int take_events(int timeout_ms) { return epoll_wait(epoll_.get(), events_.data(), batch_size, timeout_ms); }

  /// epoll cannot wait for a number of events, so a busy loop that finds none sleeps a moment while they gather.
  int wait(const wait_plan& plan) {
    if (batch_wait_.count() != 0 && context_.forecast.batch_at(coarse_clock()) > 1) {
      if (const int count = take_events(0); count != 0) return count;
      // The kernel may end a sleep this much late, which must delay neither input past its limit nor a tick.
      constexpr std::chrono::microseconds timer_slack{50};
      const std::chrono::nanoseconds time = clock();
      const auto until =
          std::min(time + batch_wait_, plan.wake_at.value_or(std::chrono::nanoseconds::max())) - timer_slack;
      if (until > time) nap_until(until);
    }
    return take_events(-1);
  }

  void arm_tick(std::chrono::nanoseconds time) {
    const itimerspec setting{.it_interval = {}, .it_value = to_timespec(time)};
    timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
    tick_time_ = time;
    ++timeouts_submitted_;
  }

  void run_ports() {
    while (runnable_port* port = context_.runnable.pop_front()) static_cast<epoll_port*>(port)->run();
  }

  std::chrono::nanoseconds batch_wait_;
  owned_descriptor epoll_{epoll_create1(EPOLL_CLOEXEC), failure};
  owned_descriptor timer_{timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC), failure};
  std::optional<std::chrono::nanoseconds> tick_time_;
  std::array<epoll_event, batch_size> events_;
  std::array<char, std::size_t{64} << 10> receive_buffer_;
  epoll_context context_{epoll_.get(), receive_buffer_, {}};
};

}  // namespace

std::unique_ptr<driver> start_epoll_driver(std::chrono::nanoseconds batch_wait) {
  return std::make_unique<epoll_driver>(batch_wait);
}

}  // namespace cotick::detail
