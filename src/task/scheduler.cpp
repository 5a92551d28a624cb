// How tasks end. The states and invariants are at the top of the header.

#include <cotick/task/scheduler.hpp>

#include <atomic>

#include <cotick/task/task_group.hpp>

namespace cotick::detail {

constinit thread_local scheduler* scheduler::instance = nullptr;

scheduler::scheduler() {
  if (instance != nullptr) misuse("this thread already runs a loop; use co_await or spawn instead of a second run");
  instance = this;
  static std::atomic<std::uint32_t> started = 0;
  id_ = started++ % UINT32_MAX + 1;
}

scheduler::~scheduler() {
  invariant(task_count_ == 0 && busy_groups_.empty() && cancelled_groups_.empty(), "a task has outlived its loop");
  instance = nullptr;
}

void scheduler::finish(task_base& task) noexcept {
  check_running(task);
  // Its parameters are still to be destroyed. What their destructors do counts as the work of its caller.
  running_ = task.caller;
  if (running_ == nullptr) return destroy_between_steps(task);
  ++returns_;
  running_->awaiting = nullptr;
  next_ = running_;
  destroy_frame(task);
}

void scheduler::interrupt(task_base& task) noexcept {
  task.cancel();
  destroy_callees(task);
}

void scheduler::destroy_after_step(callback owner) {
  doomed_owners_.push_back(std::move(owner));
  end_step_early();
}

void scheduler::cancel_tasks_up_to(task_role last) noexcept {
  doomed_roles_ = last;
  end_step_early();
}

/// Does what the step has left for its end.
void scheduler::settle() noexcept {
  invariant(running_ == nullptr && dissolving_ == nullptr, "cancelled tasks were destroyed in the middle of a step");
  if (next_ != nullptr && std::exchange(next_->goes_first, false)) return;
  while (destroy_next_doomed()) continue;

  // A save starts before anything else, so it can take a lock ahead of the same player's next login.
  if (std::exchange(interrupting_, false) && next_ != nullptr) urgent_.push(*std::exchange(next_, nullptr));
  slot& first = urgent_.empty() ? prompt_ : urgent_;
  if (next_ == nullptr && !first.empty()) next_ = &static_cast<task_base&>(first.pop());
  unsettled_ = !urgent_.empty() || !prompt_.empty();
}

/// One at a time, because a destructor may cancel more tasks, or destroy any group. Returns false when none is left.
/// Tasks go before the owners of `destroy_soon`, which they may still be using.
inline bool scheduler::destroy_next_doomed() noexcept {
  if (orphan_ != nullptr) {
    destroy_between_steps(*orphan_);
  } else if (task_group* const group = cancelled_groups_.front()) {
    group->doomed_.empty() ? busy_groups_.push_back(*group) : destroy_between_steps(*group->doomed_.back());
  } else if (!doomed_owners_.empty()) {
    const callback owner = std::move(doomed_owners_.front());
    doomed_owners_.pop_front();
  } else if (doomed_roles_) {
    busy_groups_.for_each([last = *doomed_roles_](task_group& each) { each.doom_up_to(last); });
    if (cancelled_groups_.empty()) doomed_roles_.reset();
  } else {
    return false;
  }
  return true;
}

/// The destructor of a group. It cannot wait for the end of the step: its tasks may use what is destroyed next.
void scheduler::dissolve(task_group& group) noexcept {
  if (&group == (running_ != nullptr ? running_->group : ending_in_)) {
    // Say that an effect erases its session's group. That destroys the session's frame, and so the group of effects,
    // which is this one: the effect would go on among the session's dead locals. The reverse is plain `delete this`: a
    // task destroys a group that it made itself, whose tasks held the last share of their room.
    if (dissolving_ != nullptr && dissolving_->made_in_ != group.serial_) {
      misuse(
          "a task, or a branch of race or all, destroyed the group of a task that owns it; hand that group or its "
          "owner to destroy_soon instead");
    }
    ending_in_ = nullptr;
    for (task_base* each = running_; each != nullptr; each = each->caller) {
      if (each->caller == nullptr) group.remove(*(orphan_ = each));
      each->group = nullptr;
    }
    end_step_early();
  }

  const task_group* const outer = dissolving_;
  if (outer == nullptr) dissolving_ = &group;
  while (!group.empty()) destroy(group.members_.empty() ? *group.doomed_.back() : *group.members_.back());
  dissolving_ = outer;
}

inline void scheduler::destroy_between_steps(task_base& root) noexcept {
  if (&root == orphan_) orphan_ = nullptr;
  ending_in_ = root.group;
  destroy(root);
  ending_in_ = nullptr;
}

inline void scheduler::destroy(task_base& root) noexcept {
  if (root.group != nullptr) root.group->remove(root);
  --task_count_;
  destroy_callees(root);
  destroy_frame(root);
}

inline void scheduler::destroy_callees(task_base& task) noexcept {
  for (task_base* last = &task.innermost(); last != &task;) {
    task_base* const caller = last->caller;
    caller->awaiting = nullptr;
    destroy_frame(*std::exchange(last, caller));
  }
}

inline void scheduler::destroy_frame(task_base& task) noexcept {
  invariant(&task != running_, "the running task was destroyed");
  if (next_ == &task) next_ = nullptr;
  task.handle().destroy();
}

void scheduler::for_each_task(const std::function<void(task_base&)>& visit) const {
  for (const list<task_group>* groups : {&busy_groups_, &cancelled_groups_}) {
    groups->for_each([&](const task_group& group) { group.members_.for_each(visit); });
  }
}

}  // namespace cotick::detail
