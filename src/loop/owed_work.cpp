#include <cotick/loop/owed_work.hpp>

#include <fmt/format.h>

#include <cotick/task/dump.hpp>

namespace cotick::detail {
namespace {

std::atomic<bool> call_abandoned = false;

}  // namespace

void owed_work::start(task<> body, library_group::start when, std::source_location where) {
  active_ = true;
  tasks_.adopt(std::move(body), task_role::finishing, when, where);
}

void owed_work::add(owed_call& call) noexcept {
  call.caller = scheduler::current().running()->origin;
  call.serial = next_serial_++;
  calls_.push_back(call);
}

void owed_work::abandon() {
  scheduler& home = scheduler::current();
  // Destroying one of these tasks can start another.
  while (has_tasks()) {
    home.for_each_task([this](task_base& each) {
      if (each.group != &tasks_) return;
      ++abandoned_[fmt::format("{}, {}", describe(each.origin), to_string(each.innermost().waits_for))];
    });
    tasks_.cancel_soon();
    home.end_callback();
  }
  while (owed_call* const call = calls_.pop_front()) {
    ++abandoned_["an offloaded call of " + describe(call->caller)];
    call_abandoned = call->abandoned = true;
  }
}

std::string owed_work::abandoned() const {
  std::string text;
  for (const auto& [what, count] : abandoned_) text += fmt::format("{}{} x {}", text.empty() ? "" : "; ", count, what);
  return text;
}

bool owed_work::any_call_abandoned() noexcept { return call_abandoned; }

}  // namespace cotick::detail
