#include <cotick/cores/cores.hpp>

#include <fmt/format.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <barrier>
#include <stdexcept>
#include <thread>

#include <cotick/loop/run.hpp>

#include "cores/core_set.hpp"
#include "cores/cpus.hpp"
#include "cores/mailbox.hpp"
#include "cores/meeting_point.hpp"

namespace cotick {
namespace {

using detail::core_set;
using detail::mailbox;

constexpr std::size_t most_cores = CPU_SETSIZE;

constinit thread_local core_set* this_set = nullptr;
constinit thread_local std::size_t this_index = 0;

task<> rethrow(std::exception_ptr error) {
  std::rethrow_exception(error);
  co_return;
}

/// One call of `run_on_cores`. No main task starts until every loop exists, so each can call any other at once.
class launch {
 public:
  launch(const std::function<task<>()>& main, const core_options& options)
      : main_(main), options_(options), count_(options.count != 0 ? options.count : usable_cpus_) {
    cores_.mailboxes.resize(count_);
    if (count_ > cpus_.size())
      detail::log(log_level::warning, fmt::format("{} loops share {} CPUs", count_, cpus_.size()));
  }

  void run() {
    std::vector<std::jthread> threads;
    try {
      while (threads.size() < count_) threads.emplace_back(&launch::run_core, this, threads.size());
    } catch (...) {
      note_failure(true);
      for (std::size_t missing = threads.size(); missing < count_; ++missing) all_started_.arrive_and_drop();
    }
    threads.clear();
    if (meetings_.first_error) std::rethrow_exception(meetings_.first_error);
    if (!abandoned_.empty()) throw abandoned_work(abandoned_);
    if (first_error_) std::rethrow_exception(first_error_);
  }

 private:
  struct mark_origin {
    launch* owner;
    void operator()() const noexcept { owner->origin_ = std::chrono::steady_clock::now().time_since_epoch(); }
  };

  void run_core(std::size_t index) {
    this_set = &cores_;
    this_index = index;
    detail::log_context::of_this_thread().core = index;
    std::unique_ptr<detail::loop> home;
    try {
      home = start_loop(index);
    } catch (...) {
      note_failure(true);
    }
    all_started_.arrive_and_wait();
    if (failed_to_start_) return;

    try {
      task<> main = make_main();
      const std::source_location name = main.location();
      home->run(std::move(main), name, origin_, &meetings_);
    } catch (const abandoned_work& loss) {
      const std::scoped_lock lock(error_mutex_);
      abandoned_ += fmt::format("{}core {}: {}", abandoned_.empty() ? "" : "\n", index, loss.what());
    } catch (...) {
      note_failure(false);
    }
    meetings_.leave();
  }

  /// Even a core whose `main` throws before it has made a task goes through the shutdown with the others.
  task<> make_main() const {
    try {
      return main_();
    } catch (...) {
      return rethrow(std::current_exception());
    }
  }

  std::unique_ptr<detail::loop> start_loop(std::size_t index) {
    pthread_setname_np(pthread_self(), fmt::format("cotick-{}", index).c_str());
    // Containers with a quota share the visible CPUs, and would all pin their loops to the first few.
    if (options_.pin && count_ > 1 && usable_cpus_ == cpus_.size()) detail::pin_to(cpus_[index % cpus_.size()]);
    auto home = std::make_unique<detail::loop>(options_.loop);
    cores_.mailboxes[index] = mailbox::current();
    cores_.mailboxes[index]->set_limits(options_);
    cores_.mailboxes[index]->grace.census = census_;
    return home;
  }

  void note_failure(bool at_start) {
    const std::scoped_lock lock(error_mutex_);
    if (!first_error_) first_error_ = std::current_exception();
    if (at_start) failed_to_start_ = true;
  }

  const std::function<task<>()>& main_;
  const core_options options_;
  const std::vector<std::size_t> cpus_ = detail::allowed_cpus();
  const std::size_t usable_cpus_ = std::min(cpus_.size(), detail::cpu_quota().value_or(most_cores));
  const std::size_t count_;
  core_set cores_;
  const std::shared_ptr<detail::handler_census> census_ = std::make_shared<detail::handler_census>();
  detail::meeting_point meetings_{cores_, count_};

  std::barrier<mark_origin> all_started_{static_cast<std::ptrdiff_t>(count_), mark_origin{this}};
  std::chrono::nanoseconds origin_{};

  std::mutex error_mutex_;
  std::exception_ptr first_error_;
  std::string abandoned_;
  bool failed_to_start_ = false;
};

}  // namespace

core_set* core_set::find() noexcept { return this_set; }

void run_on_cores(const std::function<task<>()>& main, core_options options) {
  if (options.count > most_cores) throw std::invalid_argument(fmt::format("at most {} cores can run", most_cores));
  if (options.queue_capacity == 0) throw std::invalid_argument("queue_capacity must be at least 1");
  launch(main, options).run();
}

std::size_t core_index() noexcept { return this_index; }
std::size_t core_count() noexcept { return this_set != nullptr ? this_set->mailboxes.size() : 1; }

void stop_all_cores() {
  request_stop();
  if (this_set == nullptr) return;
  for (const std::shared_ptr<mailbox>& each : this_set->mailboxes) each->notify(request_stop);
}

std::shared_ptr<detail::destination> core_handle::find(std::size_t index) {
  if (index >= core_count()) throw std::out_of_range(fmt::format("there is no core {}, of {}", index, core_count()));
  return this_set != nullptr ? this_set->mailboxes[index] : mailbox::current();
}

}  // namespace cotick
