#include "cores/mailbox.hpp"

#include <sys/eventfd.h>

#include <cotick/cores/cores.hpp>

namespace cotick::detail {
namespace {

thread_local std::shared_ptr<mailbox> this_thread_mailbox;

}  // namespace

mailbox* mailbox::find() noexcept { return this_thread_mailbox.get(); }

const std::shared_ptr<mailbox>& mailbox::current() {
  if (this_thread_mailbox == nullptr) this_thread_mailbox = std::make_shared<mailbox>();
  return this_thread_mailbox;
}

mailbox::mailbox()
    : capacity_(core_options{}.queue_capacity),
      doorbell_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "cannot make the loop's mailbox"),
      home_(&loop::current()) {
  tasks_.belong_to_no_task();
  home_->enroll(*this);
  home_->set_work_source(this);
  if (home_->io().is_simulated()) return;
  port_ = &home_->io().attach(doorbell_.get(), *this);
  port_->watch(direction::input);
}

std::error_code mailbox::try_send(message& sent) {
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

bool mailbox::prepare_to_block() {
  if (newest_.load(std::memory_order_relaxed) != nullptr) return false;
  blocking_.store(true);
  return newest_.load() == nullptr;
}

void mailbox::collect() {
  if (blocking_.load(std::memory_order_relaxed)) blocking_.store(false, std::memory_order_relaxed);
  if (arrivals_ != nullptr || newest_.load(std::memory_order_relaxed) == nullptr) return;
  take_stack(nullptr);
  home_->wake(delivery_);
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
  const std::shared_ptr<mailbox> keep_alive = this_thread_mailbox;  // A reply may let the main task return.
  while (arrivals_ != nullptr) std::exchange(arrivals_, arrivals_->next)->deliver();
}

void mailbox::start(task<> body) {
  tasks_.spawn(std::move(body));
  home_->run_prompt_tasks();
}

bool mailbox::is_backed_up(const destination& target) const {
  const auto line = lines_.find(&target);
  return line != lines_.end() && line->second.locked();
}

void mailbox::on_ready(direction way) {
  eventfd_t rings = 0;
  eventfd_read(doorbell_.get(), &rings);
  port_->watch(way);
}

void mailbox::on_loop_end() {
  const std::shared_ptr<mailbox> keep_alive = std::move(this_thread_mailbox);
  take_stack(closed_mark());
  while (arrivals_ != nullptr) std::exchange(arrivals_, arrivals_->next)->drop();
  delivery_.cancel();
  if (port_ != nullptr) port_->abandon();
  home_->set_work_source(nullptr);
  home_->retire(*this);
}

}  // namespace cotick::detail
