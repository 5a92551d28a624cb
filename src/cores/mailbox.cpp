#include "cores/mailbox.hpp"

#include <sys/eventfd.h>

namespace cotick::detail {
namespace {

thread_local std::shared_ptr<mailbox> this_thread_mailbox;

}  // namespace

mailbox* mailbox::find() noexcept { return this_thread_mailbox.get(); }

const std::shared_ptr<mailbox>& mailbox::current() {
  if (this_thread_mailbox == nullptr) this_thread_mailbox = std::make_shared<mailbox>();
  return this_thread_mailbox;
}

mailbox::mailbox() : doorbell_(home().take_doorbell(), "cannot make the loop's mailbox") {
  set_limits({});
  publish_state();
  home().set_work_source(this);
  if (home().io().is_simulated()) return;
  attach(doorbell_.get());
  port().watch(direction::input);
}

void mailbox::set_limits(const core_options& options) noexcept {
  capacity_ = options.queue_capacity;
  most_posted_tasks_ = options.most_posted_tasks;
}

std::error_code mailbox::try_send(message& sent) {
  if (sent.role == task_role::ordinary) {
    if (!lets_in(welcome_.load(std::memory_order_relaxed))) return errc::core_stopped;
    if (sent.purpose == errand::coroutine_post && full_of_posts_.load(std::memory_order_relaxed))
      return errc::queue_full;
  }
  sent.counted = true;
  const bool has_room = queued_.fetch_add(1, std::memory_order_relaxed) < capacity_;
  if (has_room && push(sent)) return {};
  queued_.fetch_sub(1, std::memory_order_relaxed);
  return newest_.load() == closed_mark() ? errc::core_stopped : errc::queue_full;
}

bool mailbox::send_past_limit(message& sent) noexcept {
  sent.counted = false;
  return push(sent);
}

bool mailbox::push(message& sent) noexcept {
  sent.next = newest_.load();
  do {
    if (sent.next == closed_mark()) return false;
  } while (!newest_.compare_exchange_weak(sent.next, &sent));
  // Sequentially consistent with prepare_to_block: either the loop sees the message, or this sees that it blocks.
  if (blocking_.load() && blocking_.exchange(false)) eventfd_write(doorbell_.get(), 1);
  return true;
}

mailbox::welcome mailbox::ordinary_welcome() const noexcept {
  if (!home().main_ended()) return welcome::always;
  if (!home().idles_for_crew()) return welcome::never;
  if (!home().stopping()) return welcome::while_serving;
  return grace.is_running() ? welcome::always : welcome::never;
}

bool mailbox::lets_in(welcome rule) const noexcept {
  return rule == welcome::always || (rule == welcome::while_serving && grace.census->holds != 0);
}

/// Senders read these on every send, so they are written only when they change.
void mailbox::publish_state() noexcept {
  const auto publish = [](auto& flag, auto value) {
    if (flag.load(std::memory_order_relaxed) != value) flag.store(value, std::memory_order_relaxed);
  };
  publish(welcome_, ordinary_welcome());
  publish(full_of_posts_, posted_tasks_.size() >= most_posted_tasks_);
}

bool mailbox::prepare_to_block() {
  publish_state();
  if (newest_.load(std::memory_order_relaxed) != nullptr) return false;
  blocking_.store(true);
  return newest_.load() == nullptr;
}

void mailbox::collect() {
  publish_state();
  if (blocking_.load(std::memory_order_relaxed)) blocking_.store(false, std::memory_order_relaxed);
  if (arrivals_ != nullptr || newest_.load(std::memory_order_relaxed) == nullptr) return;
  take_stack(nullptr);
  home().wake(delivery_);
}

void mailbox::take_stack(message* replacement) noexcept {
  std::size_t counted = 0;
  for (message* rest = newest_.exchange(replacement); rest != nullptr;) {
    message* const taken = std::exchange(rest, rest->next);
    taken->next = std::exchange(arrivals_, taken);
    counted += taken->counted ? 1 : 0;
  }
  if (counted != 0) queued_.fetch_sub(counted, std::memory_order_relaxed);
}

void mailbox::deliver_arrivals() {
  while (arrivals_ != nullptr) {
    message& next = *std::exchange(arrivals_, arrivals_->next);
    if (!next.counted) {
      next.deliver();
    } else if (next.role != task_role::ordinary || lets_in(ordinary_welcome())) {
      const acting_as sender(next.role);
      next.deliver();
    } else {
      next.drop();
    }
    home().end_callback();  // Starts its coroutine, before the next message is delivered.
  }
}

void mailbox::start(const message& delivered, task<> body) {
  if (delivered.purpose != errand::call && delivered.role == task_role::finishing) {
    return home().owed().start(std::move(body));
  }
  library_group& group = delivered.purpose == errand::guest            ? grace.guests
                         : delivered.purpose == errand::coroutine_post ? posted_tasks_
                                                                       : tasks_;
  group.adopt(std::move(body), delivered.role, library_group::start::before_other_work);
}

bool mailbox::is_backed_up(const destination& target) const {
  const auto line = lines_.find(&target);
  return line != lines_.end() && line->second.locked();
}

void mailbox::on_ready(direction way) {
  eventfd_t rings = 0;
  eventfd_read(doorbell_.get(), &rings);
  port().watch(way);
}

void mailbox::on_loop_end() {
  const std::shared_ptr<mailbox> keep_alive = std::move(this_thread_mailbox);
  take_stack(closed_mark());
  while (arrivals_ != nullptr) std::exchange(arrivals_, arrivals_->next)->drop();
  delivery_.cancel();
  home().set_work_source(nullptr);
  release();
}

}  // namespace cotick::detail
