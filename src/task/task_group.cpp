#include <cotick/task/task_group.hpp>

#include <fmt/format.h>

#include <stdexcept>
#include <unordered_map>

namespace cotick {

using detail::scheduler;
using detail::task_base;
using detail::task_role;

task_group::task_group() noexcept {
  static constinit thread_local std::uint64_t groups_made = 0;
  serial_ = ++groups_made;
  const scheduler* const home = scheduler::find();
  if (home == nullptr || home->running() == nullptr || home->running()->group == nullptr) return;
  made_in_ = home->running()->group->serial_;
  nesting_ = home->running()->group->nesting_ + 1;
}

task_group::~task_group() {
  if (!empty()) scheduler::check_thread(home_);
  // Even an empty group may be that of a task whose destructors are running.
  if (home_ != nullptr && home_ == scheduler::find()) home_->dissolve(*this);
}

/// Destroying nested groups recurses, so their depth is limited. The stored depth still counts groups that have ended,
/// as when each match makes the group of the next. This counts only those that have tasks.
void task_group::recount_nesting() {
  std::unordered_map<std::uint64_t, std::uint64_t> maker_of;
  home_->busy_groups_.for_each([&](const task_group& group) { maker_of.emplace(group.serial_, group.made_in_); });
  unsigned nesting = 0;
  for (auto outer = maker_of.find(made_in_); outer != maker_of.end() && nesting <= deepest_nesting; ++nesting) {
    outer = maker_of.find(outer->second);
  }
  nesting_ = nesting;
  if (nesting_ <= deepest_nesting) return;
  throw std::length_error(fmt::format("cannot spawn: task groups may nest at most {} deep", deepest_nesting));
}

void task_group::adopt(task<>&& body, task_role role, start when, std::source_location where) {
  if (empty()) home_ = &scheduler::current();
  scheduler::check_thread(home_);
  if (nesting_ > deepest_nesting) recount_nesting();
  const task_origin& origin = home_->intern(body.location(), where);

  task_base& member = body.body_.release();
  member.group = this;
  member.origin = &origin;
  member.role = role;
  members_.push_back(member);
  if (size_++ == 0) home_->busy_groups_.push_back(*this);
  ++home_->task_count_;
  if (when == start::in_turn) return home_->wake(member);
  (when == start::before_everything ? home_->urgent_ : home_->prompt_).push(member);
  home_->interrupting_ |= when == start::before_everything;
  home_->unsettled_ = true;
}

void task_group::cancel_soon() noexcept {
  if (empty()) return;
  doom_all();
  home_->end_step_early();
}

void task_group::doom_all() noexcept {
  scheduler::check_thread(home_);
  doomed_.splice_back(members_);
  home_->cancelled_groups_.push_back(*this);
  home_->unsettled_ = true;
}

void task_group::doom_up_to(task_role last) noexcept {
  if (spared_by_shutdown_) return;
  members_.for_each([&](task_base& member) {
    if (member.role <= last) doomed_.push_back(member);
  });
  if (!doomed_.empty()) home_->cancelled_groups_.push_back(*this);
}

task<> task_group::join() {
  bool exists = true;
  while (exists && !empty()) exists = co_await joiners_.wait(wait_reason::other_tasks);
}

}  // namespace cotick
