// Starting and ending the loop. One turn of it is in turn.cpp.

#include <cotick/loop/loop.hpp>

#include <csignal>
#include <stdexcept>

namespace cotick::detail {
namespace {

using namespace std::chrono_literals;

loop_options checked(const loop_options& options) {
  if (options.tick < 1ms || options.tick > 1h) throw std::invalid_argument("the tick must be from 1 ms to 1 hour");
  if (options.shutdown_timeout < 0s) throw std::invalid_argument("shutdown_timeout must not be negative");
  if (options.slow_task_threshold < 0s) throw std::invalid_argument("slow_task_threshold must not be negative");
  return options;
}

task<> stop_on_signal(signal_set& signals) {
  const result<int> caught = co_await signals.next();
  if (caught) loop::current().request_stop();
}

}  // namespace

loop::loop(const loop_options& options, std::unique_ptr<driver> custom)
    : options_(checked(options)),
      driver_(custom ? std::move(custom) : start_driver(options.driver, options.uring)),
      origin_(driver_->clock()),
      reorders_(driver_->is_simulated()) {
  root_group = &spawned_;
  if (!options_.stop_on_signals) return;
  stop_signals_.emplace(SIGINT, SIGTERM);
  spawned_.spawn(stop_on_signal(*stop_signals_));
}

void loop::run(task<> main, std::source_location name, std::optional<nanoseconds> origin) {
  cpu_at_start_ = driver_->cpu_time();
  origin_ = origin.value_or(driver_->clock());
  coarse_time_ = driver_->coarse_clock();

  spawned_.spawn(run_main(std::move(main), name), {});
  run_ready();
  while (!main_done_ && !shutdown_overdue_) turn();

  if (main_error_) std::rethrow_exception(main_error_);
  if (!main_done_) throw std::system_error(errc::timed_out, "the main task did not return after the request to stop");
}

task<> loop::run_main(task<> main, std::source_location name) {
  rename_running_task(name);
  try {
    co_await main;
  } catch (...) {
    main_error_ = std::current_exception();
  }
  main_done_ = true;
  wind_down();  // At once: what is left may refer to the locals of main.
}

void loop::request_stop() {
  if (stopping()) return;
  begin_shutdown();
  stop_waiters_.wake_all();
  resources_.for_each([](loop_resource& resource) { resource.on_stop_requested(); });
}

void loop::begin_shutdown() {
  const std::int64_t present = now();
  if (!stop_deadline_) stop_deadline_ = present + options_.shutdown_timeout / options_.tick;
  schedule(shutdown_timer_, *stop_deadline_);
}

void loop::wind_down() {
  cancel_all_tasks();
  // Timers that outlive the tasks must not fire while the sockets are flushed.
  wheel_.clear();
  next_turn_.clear();

  begin_shutdown();
  resources_.for_each([](loop_resource& resource) { resource.on_loop_end(); });
}

loop::~loop() {
  wind_down();
  while (!resources_.empty() && !shutdown_overdue_) turn();
  resources_.for_each([](loop_resource& resource) { resource.on_shutdown_timeout(); });
  while (!resources_.empty()) turn();
}

loop_statistics loop::statistics() const {
  loop_statistics snapshot = counters;
  snapshot.driver = driver_->name();
  snapshot.uptime = elapsed();
  snapshot.busy = driver_->cpu_time() - cpu_at_start_;
  snapshot.tasks = task_count();
  snapshot.task_errors = errors_reported();
  snapshot.timers = wheel_.size();
  snapshot.tick_timeouts = driver_->timeouts_submitted();
  return snapshot;
}

}  // namespace cotick::detail
