#include <cotick/cores/message.hpp>

#include <cotick/time/sleep.hpp>

#include "cores/core_set.hpp"
#include "cores/mailbox.hpp"

namespace cotick::detail {
namespace {

/// What a message starts on another core has the role of its sender, and so survives the same stages of a shutdown. The
/// exception is what a main task does not wait for, such as a post: that is like a task that it spawns.
task_role role_for(errand kind) noexcept {
  const task_role sender = scheduler::find() != nullptr ? scheduler::current().role() : task_role::ordinary;
  return sender == task_role::main && kind != errand::call ? task_role::ordinary : sender;
}

}  // namespace

message::message(errand kind) noexcept : purpose(kind), role(role_for(kind)) {}

std::error_code send_now(destination& target, message& sent) {
  mailbox* const own = mailbox::find();
  if (own != nullptr && own->is_backed_up(target)) return errc::queue_full;
  return target.try_send(sent);
}

task<std::error_code> send_when_room(destination& target, message& sent) {
  const mutex::guard first_in_line = co_await mailbox::current()->line_for(target).lock();
  for (;;) {
    const std::error_code error = target.try_send(sent);
    if (error != errc::queue_full) co_return error;
    co_await sleep_ticks(1);
  }
}

void start_delivered_task(const message& delivered, task<> body) { mailbox::find()->start(delivered, std::move(body)); }

/// While it is under way a request belongs to nobody; if the caller is gone when it returns, it deletes itself.
class request::reply_wait : public std::suspend_always, detail::immovable {
 public:
  explicit reply_wait(std::unique_ptr<request>& call) noexcept : owner_(call), call_(call.release()) {}
  ~reply_wait() { call_->caller_ = nullptr; }

  void await_suspend(task_handle caller) const noexcept {
    caller->waits_for = wait_reason::other_thread;
    call_->caller_ = &*caller;
  }
  void await_resume() const noexcept { owner_.reset(call_); }

 private:
  std::unique_ptr<request>& owner_;
  request* call_;
};

request::request(errand kind) : message(kind), sender_(mailbox::current()), sender_set_(core_set::find()) {}

task<> request::round_trip(destination& target, std::unique_ptr<request>& call) {
  std::error_code error = send_now(target, *call);
  if (error == errc::queue_full) error = co_await send_when_room(target, *call);
  if (!error && call->purpose == errand::offload) loop::current().owed().add(*call);
  if (!error) co_await reply_wait(call);

  if (!call->finished_) throw std::system_error(errc::core_stopped, "the call to another core did not finish");
  if (call->error_) std::rethrow_exception(call->error_);
}

void request::deliver() noexcept {
  if (!returning_) return abandoned ? reply() : execute(reply_duty(this));
  unlink();
  if (caller_ != nullptr) return scheduler::current().resume(*caller_);
  // The caller was cancelled. A save that has failed must not go unseen for that.
  if (error_ && purpose == errand::offload) {
    const acting_as owed(task_role::finishing);
    scheduler::current().report(error_);
  }
  drop();
}

void request::drop() noexcept {
  if (!returning_) return reply();
  delete this;
}

void request::reply() noexcept {
  returning_ = true;
  // Once sent, this request may be freed at any moment, and the mailbox with it. Only a core set keeps its own alive,
  // which spares its cores from contending for the reference count.
  const bool same_set = sender_set_ != nullptr && sender_set_ == core_set::find();
  const std::shared_ptr<mailbox> keep_alive = same_set ? nullptr : sender_;
  if (!sender_->send_past_limit(*this)) drop();
}

}  // namespace cotick::detail
