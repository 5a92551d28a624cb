#include <cotick/loop/owed_work.hpp>

#include <fmt/format.h>

#include <cotick/task/dump.hpp>

namespace cotick::detail {
namespace {

std::atomic<bool> call_abandoned = false;

}  // namespace

owed_work::owed_work(scheduler& home) noexcept {
  tasks_.spare_from_shutdown();
  later_tasks_.spare_from_shutdown();
  home.finishing_group = &tasks_;
}

void owed_work::start(task<> body, std::source_location where) {
  const scheduler& home = scheduler::current();
  const bool later = home.role() == task_role::resident || home.role() == task_role::background ||
                     (home.running() != nullptr && home.running()->group == &later_tasks_);
  (later ? started_later_ : started_) = true;
  (later ? later_tasks_ : tasks_)
      .adopt(std::move(body), task_role::finishing, library_group::start::before_everything, where);
}

bool owed_work::take_activity(extent which) noexcept {
  const bool started_later = which == extent::all && std::exchange(started_later_, false);
  return std::exchange(started_, false) || started_later || has_tasks(which);
}

void owed_work::add(owed_call& call) noexcept {
  call.caller = scheduler::current().running()->origin;
  call.serial = next_serial_++;
  calls_.push_back(call);
}

void owed_work::abandon() {
  scheduler& home = scheduler::current();
  // Destroying one of these tasks can start another.
  while (has_tasks(extent::all)) {
    home.for_each_task([this](task_base& each) {
      if (each.group != &tasks_ && each.group != &later_tasks_) return;
      ++abandoned_[fmt::format("{}, {}", describe(each.origin), to_string(each.innermost().waits_for))];
    });
    tasks_.cancel_soon();
    later_tasks_.cancel_soon();
    home.end_callback();
  }
  while (owed_call* const call = calls_.pop_front()) {
    ++abandoned_["an offloaded call of " + describe(call->caller)];
    call_abandoned = call->abandoned = true;
  }
}

std::string owed_work::losses(std::uint64_t failures) const {
  std::string text;
  if (failures != 0) text = fmt::format("{} x a finally task or an offloaded call that failed, as logged", failures);
  for (const auto& [what, count] : abandoned_) text += fmt::format("{}{} x {}", text.empty() ? "" : "; ", count, what);
  return text;
}

bool owed_work::any_call_abandoned() noexcept { return call_abandoned; }

}  // namespace cotick::detail
