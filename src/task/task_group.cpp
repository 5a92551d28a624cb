#include <cotick/task/task_group.hpp>

#include <fmt/format.h>

#include <stdexcept>

#include <cotick/task/dump.hpp>

namespace cotick {

using detail::scheduler;
using detail::task_base;

void detail::rename_running_task(std::source_location coroutine) {
  scheduler& home = scheduler::current();
  const std::source_location spawned_at = home.running()->origin->spawned_at;
  home.set_running_origin(home.intern(coroutine, spawned_at.line() != 0 ? spawned_at : coroutine));
}

/// Groups that outlive the coroutine that made them pass to its caller, if it has one.
void task_base::hand_over_groups() noexcept {
  task_base* const heir = owning_task();
  while (groups != nullptr) groups->set_creator(heir);
}

task_group::task_group() noexcept { belong_to_this_task(); }

void task_group::belong_to_this_task() noexcept {
  const scheduler* const home = scheduler::find();
  set_creator(home != nullptr ? home->running() : nullptr);
}

task_group::~task_group() {
  if (!empty() && !in_frame) warn_if_owner_was_misjudged();
  cancel();
  set_creator(nullptr);
  if (destroyed_ != nullptr) *destroyed_ = true;
}

/// The owners of the running task outlast it. If a cancel destroys its group even so, the true owner was unknown.
void task_group::warn_if_owner_was_misjudged() const noexcept {
  scheduler::check_thread(home_);
  if (!home_->cancelling_ || destroyed_ != nullptr || task == nullptr) return;
  const task_base* user = home_->running();
  // All of these are pinned, which bounds the walk even for a task that owns its own group.
  for (std::size_t left = home_->pins_.size(); user != nullptr && user->owner != this; --left) {
    user = left != 0 ? user->owning_task() : nullptr;
  }
  if (user == nullptr || std::exchange(home_->warned_of_owner_, true)) return;
  detail::warn(
      fmt::format("{} cancelled the task that held its group, and may go on to use what that task has freed; call "
                  "belong_to_this_task on the group in the task that holds it",
                  detail::describe(user->origin)));
}

void task_group::set_creator(task_base* creator) noexcept {
  if (task != nullptr) {
    *link_to_this_ = next_sibling_;
    if (next_sibling_ != nullptr) next_sibling_->link_to_this_ = link_to_this_;
  }
  task = creator;
  if (creator == nullptr) return;

  next_sibling_ = std::exchange(creator->groups, this);
  link_to_this_ = &creator->groups;
  if (next_sibling_ != nullptr) next_sibling_->link_to_this_ = &next_sibling_;
  const auto offset =
      reinterpret_cast<std::uintptr_t>(this) - reinterpret_cast<std::uintptr_t>(creator->handle().address());
  in_frame = offset < creator->frame_size;
}

unsigned task_group::member_nesting() const {
  if (task == nullptr) return 0;
  if (task->nesting < deepest_nesting) return task->nesting + 1U;

  // The stored depth still counts creators that have ended since.
  unsigned nesting = 0;
  for (const task_base* outer = task; outer != nullptr; outer = outer->owning_task()) nesting += outer->spawned ? 1 : 0;
  if (nesting <= deepest_nesting) return nesting;
  throw std::length_error(fmt::format("cannot spawn: task groups may nest at most {} deep", deepest_nesting));
}

void task_group::adopt(cotick::task<> body, std::source_location where, bool prompt) {
  if (empty()) home_ = &scheduler::current();
  scheduler::check_thread(home_);
  const unsigned nesting = member_nesting();
  const task_origin& origin = home_->intern(body.location(), where);

  task_base& member = body.body_.release();
  member.owner = this;
  member.origin = &origin;
  member.nesting = nesting & 0xfffU;
  member.spawned = true;
  members_.push_back(member);
  if (size_++ == 0) home_->busy_groups_.push_back(*this);
  ++home_->task_count_;
  prompt ? home_->start_promptly(member) : home_->wake(member);
}

void task_group::remove(task_base& member) noexcept {
  auto* const group = static_cast<task_group*>(std::exchange(member.owner, nullptr));
  if (group == nullptr) return;
  member.unlink();
  if (--group->size_ != 0) return;
  group->unlink();
  group->joiners_.wake_all();
}

void task_group::cancel() noexcept {
  if (empty()) return;
  scheduler& home = *home_;
  scheduler::check_thread(&home);
  const std::size_t pins = home.pin_for_cancel(task);

  bool destroyed = false;
  bool* const outer_cancel = std::exchange(destroyed_, &destroyed);
  const bool was_cancelling = std::exchange(home.cancelling_, true);
  while (!destroyed && !empty()) home.cancel(*members_.back());
  home.cancelling_ = was_cancelling;
  if (!destroyed) {
    destroyed_ = outer_cancel;
  } else if (outer_cancel != nullptr) {
    *outer_cancel = true;
  }
  home.release_pins(pins);
}

task<> task_group::join() {
  bool exists = true;
  while (exists && !empty()) exists = co_await joiners_.wait(wait_reason::other_tasks);
}

}  // namespace cotick
