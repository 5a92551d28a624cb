// Starting the loop and running its main task. One turn of it is in turn.cpp, and its end in shutdown.cpp.

#include <cotick/loop/loop.hpp>

#include <fmt/format.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>

#include <cotick/loop/core_local.hpp>
#include <cotick/task/dump.hpp>

namespace cotick::detail {
namespace {

using namespace std::chrono_literals;

loop_options checked(const loop_options& options) {
  if (options.tick < 1ms || options.tick > 1h) throw std::invalid_argument("the tick must be from 1 ms to 1 hour");
  if (options.shutdown_timeout < 0s) throw std::invalid_argument("shutdown_timeout must not be negative");
  if (options.finish_timeout < 0s) throw std::invalid_argument("finish_timeout must not be negative");
  if (options.slow_task_threshold < 0s) throw std::invalid_argument("slow_task_threshold must not be negative");
  if (options.buffer_budget < 64 << 10) throw std::invalid_argument("buffer_budget must be at least 64 KiB");
  return options;
}

}  // namespace

loop::loop(const loop_options& options, std::unique_ptr<driver> custom)
    : options_(checked(options)),
      driver_(custom ? std::move(custom) : start_driver(options.driver, options.uring)),
      reorders_(driver_->is_simulated()) {
  root_group = &spawned_;
  if (options_.stop_on_signals) stop_signals_.emplace(SIGINT, SIGTERM);
  if (stop_signals_) spawned_.adopt(stop_on(*stop_signals_), task_role::background, library_group::start::in_turn);
  if (!driver_->is_simulated()) spare_doorbell_ = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);

  reset_log_limits();
  log_context& context = log_context::of_this_thread();
  context.core = context.core.value_or(0);
  context.running_task = [] {
    const loop& home = current();
    return name_of_function(home.running() != nullptr ? home.running()->origin : home.last_origin_);
  };
}

loop::~loop() {
  close_everything();
  if (spare_doorbell_ >= 0) close(spare_doorbell_);
  log_context& context = log_context::of_this_thread();
  context.core.reset();
  context.running_task = nullptr;
  flush_log();
}

int loop::take_doorbell() noexcept {
  return spare_doorbell_ >= 0 ? std::exchange(spare_doorbell_, -1) : eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
}

void loop::run(task<> main, std::source_location name, std::optional<nanoseconds> origin, crew* others) {
  cpu_at_start_ = driver_->cpu_time();
  clock_.start(origin.value_or(driver_->clock()));
  slow_steps_.restart();
  crew_ = others;

  // A test must not pass because the task that would have failed it threw.
  const auto fails_simulation = [this] { return first_unhandled_error_ && driver_->is_simulated(); };
  try {
    spawned_.adopt(run_main(std::move(main), name), task_role::main, library_group::start::in_turn);
    run_ready();
    while (!main_ended_ && !out_of_time() && !fails_simulation()) turn();
  } catch (...) {
    main_error_ = std::current_exception();
  }

  const bool main_returned = main_ended_;
  if (!main_returned) {
    // The others first: a handler that has moved here may use the locals of main as it ends.
    end_main();
    end_callback();
    cancel_tasks_up_to(task_role::main);
    end_callback();
  }
  if (crew_ != nullptr && (main_error_ || !main_returned)) crew_->on_main_failed(main_error_);
  finish_owed_work();

  const std::string abandoned = owed_.losses(unhandled_finishing_errors_ - failures_before_ending_);
  const char* const when = cut_short_ ? " at a second signal" : overdue_ ? " at its time limit" : "";
  const std::string complaint = fmt::format("the shutdown abandoned work{}: {}", when, abandoned);
  if (!abandoned.empty()) log(log_level::error, complaint);
  if (fails_simulation()) std::rethrow_exception(first_unhandled_error_);
  if (main_error_) std::rethrow_exception(main_error_);
  if (!abandoned.empty()) throw abandoned_work(complaint);
  if (!main_returned)
    throw std::system_error(errc::timed_out, "the main task did not return after the request to stop");
}

task<> loop::run_main(task<> main, std::source_location name) {
  rename_running_task(name);
  running()->goes_first = true;
  try {
    co_await main;
  } catch (...) {
    main_error_ = std::current_exception();
  }
  end_main();  // In this very step: the other tasks may refer to the locals of main.
}

void refuse_core_local(const char* why, std::source_location instance) {
  throw std::logic_error(fmt::format("a core_local {}, in {}", why, instance.function_name()));
}

loop_statistics loop::statistics() const {
  loop_statistics snapshot = counters;
  snapshot.driver = driver_->name();
  snapshot.uptime = elapsed();
  snapshot.busy = driver_->cpu_time() - cpu_at_start_;
  snapshot.tasks = task_count();
  snapshot.task_errors = errors_reported();
  snapshot.slow_tasks = slow_steps_.slow_steps();
  snapshot.timers = wheel_.size() + timeouts_.size();
  snapshot.buffer_bytes = buffers_.bytes_held();
  snapshot.tick_timeouts = driver_->timeouts_submitted();
  snapshot.log_lines_dropped = log_context::of_this_thread().dropped;
  return snapshot;
}

}  // namespace cotick::detail
