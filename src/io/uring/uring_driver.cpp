#include <algorithm>
#include <fstream>
#include <string>

#include "io/kernel_driver.hpp"
#include "io/uring/uring_port.hpp"

namespace cotick::detail {
namespace {

using std::chrono::nanoseconds;

/// Before Linux 7.1 an absolute timeout ignores time namespaces, and would fire too early or too late in one.
bool clock_is_shifted() {
  std::ifstream offsets("/proc/self/timens_offsets");
  std::string clock_name;
  long long seconds = 0;
  long long fraction = 0;
  offsets >> clock_name >> seconds >> fraction;
  return seconds != 0 || fraction != 0;
}

class uring_driver final : public kernel_driver {
 public:
  explicit uring_driver(const uring_options& options)
      : batch_wait_(options.batch_wait), context_{.queues = ring(options, [this] { news_ = &always_news; })} {}

  /// The kernel tears a ring down in the background, so requests left in it would hold their sockets open.
  ~uring_driver() override {
    for (retire_ports(); context_.open_ports != 0; retire_ports()) {
      context_.queues.enter(context_.unconfirmed.empty() ? 1 : 0);
      reap();
    }
  }

  std::string_view name() const noexcept override { return "io_uring"; }

  io_port& attach(int descriptor, io_events& events) override { return *new uring_port(context_, descriptor, events); }

  /// Entries wait for `poll`, where one system call both submits and waits.
  void submit() override { retire_ports(); }

  void nap_until(nanoseconds time) override {
    submit_queued();
    kernel_driver::nap_until(time);
  }

  bool poll(const wait_plan& plan) override {
    if (plan.wake_at && !tick_in_flight_) arm_tick(*plan.wake_at);
    plan.may_block && !context_.queues.has_completions() ? wait() : context_.queues.enter(0);
    const bool more = reap();
    if (!more && !context_.queues.has_completions()) watch_flags();
    retire_ports();
    return more;
  }

  /// Lowers the flag by letting the kernel finish its deferred work. The completions wait for the next poll.
  void try_to_be_quiet(nanoseconds wake_at) override {
    ring& queues = context_.queues;
    if (queues.unreaped() >= full_batch) return;
    if (!tick_in_flight_) arm_tick(wake_at);
    queues.enter(0);
    if (queues.unreaped() < full_batch && !queues.overflowed() && clock() < tick_time_) watch_flags();
  }

 private:
  static constexpr std::uint64_t tick_tag = 1;

  /// Recent kernels finish only about 20 deferred requests in a call, so after this many there may be more.
  static constexpr std::size_t full_batch = 16;

  /// Waking costs about as much as receiving two messages, so a busy loop first waits a moment for a batch.
  void wait() {
    const unsigned batch = batch_wait_ != nanoseconds{0} ? context_.forecast.batch_at(coarse_clock()) : 1;
    if (batch > 1) wait_for_batch(batch);
    if (!context_.queues.has_completions()) context_.queues.enter(1);
  }

  void wait_for_batch(unsigned batch) {
    submit_queued();  // The limit would not count the time that sending takes.
    // The tick's completion counts as just one of the batch, so the limit must end at the tick.
    const nanoseconds limit = tick_in_flight_ ? std::min(batch_wait_, tick_time_ - clock()) : batch_wait_;
    if (limit > nanoseconds{0}) context_.queues.enter(batch, to_timespec<__kernel_timespec>(limit));
  }

  void submit_queued() {
    if (context_.queues.unsubmitted() != 0) context_.queues.enter(0);
  }

  /// With the tick's timeout in the kernel and nothing left over there, its expiry is sure to raise the flag.
  void watch_flags() noexcept {
    if (tick_in_flight_ && context_.queues.unsubmitted() == 0) news_ = context_.queues.flags();
  }

  void arm_tick(nanoseconds time) {
    tick_time_ = time;
    tick_timeout_ = to_timespec<__kernel_timespec>(absolute_ ? time : std::max(time - clock(), nanoseconds{0}));
    io_uring_sqe& entry = context_.queues.next_entry();
    io_uring_prep_timeout(&entry, &tick_timeout_, 0, absolute_ ? IORING_TIMEOUT_ABS : 0);
    entry.user_data = tick_tag;
    tick_in_flight_ = true;
    ++timeouts_submitted_;
  }

  /// Returns whether the kernel may have more to report at once.
  bool reap() {
    const bool sends_were_submitted = context_.queues.unsubmitted() == 0;
    const std::size_t count = context_.queues.reap([this](const ring::completion& done) {
      if (done.user_data == tick_tag) {
        tick_in_flight_ = false;
        if (clock() < tick_time_) absolute_ = false;  // A shifted clock after all. Arming again would spin.
      } else if (done.user_data != 0) {
        uring_port::dispatch(done);
      }
    });
    // A send that skips its completion posts one only if it was short. All of those have just been reaped, so every
    // send still on this list succeeded in full.
    while (sends_were_submitted && !context_.unconfirmed.empty()) context_.unconfirmed.front()->confirm_send();
    return std::exchange(context_.input_restarted, false) || count >= full_batch || context_.queues.overflowed() ||
           !context_.unconfirmed.empty();
  }

  void retire_ports() {
    while (uring_port* port = context_.stopped.pop_front()) port->retire();
  }

  nanoseconds batch_wait_;
  __kernel_timespec tick_timeout_{};
  nanoseconds tick_time_{};
  bool tick_in_flight_ = false;
  bool absolute_ = !clock_is_shifted();
  uring_context context_;
};

}  // namespace

std::unique_ptr<driver> start_uring_driver(const uring_options& options) {
  return std::make_unique<uring_driver>(options);
}

}  // namespace cotick::detail
