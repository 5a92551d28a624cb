#include <cotick/task/wait_queue.hpp>

namespace cotick {

void wait_queue::enter(ticket& entering, detail::job& task) {
  if (line_.empty()) home_id_ = detail::scheduler::current().id();
  detail::scheduler::current_with_id(home_id_);
  entering.task_ = &task;
  entering.woken_ = false;
  task.waits_for = entering.reason_;
  if (entering.satisfied_) {
    line_.push_front(entering);
    return wake(entering);
  }
  line_.push_back(entering);
  if (first_waiting_ == nullptr) first_waiting_ = &entering;
}

void wait_queue::wake_first() { wake(*std::exchange(first_waiting_, line_.after(*first_waiting_))); }

void wait_queue::wake(ticket& chosen) {
  chosen.woken_ = true;
  ++woken_;
  chosen.task_->waits_for = wait_reason::turn;
  detail::scheduler::current_with_id(home_id_).wake(*chosen.task_);
}

void wait_queue::abandon(ticket& leaving) {
  remove(leaving);
  if (leaving.woken_ && hands_over_) wake_one();
}

void wait_queue::dismiss() {
  wake_all();
  while (ticket* dismissed = line_.pop_front()) dismissed->queue_ = nullptr;
}

}  // namespace cotick
