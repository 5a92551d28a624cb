#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <system_error>
#include <type_traits>
#include <utility>
#include <variant>

#include <cotick/base/result.hpp>
#include <cotick/cores/sendable.hpp>
#include <cotick/loop/owed_work.hpp>

namespace cotick::detail {

/// What a message is for. That decides which limit it counts against, and when a shutdown cancels its coroutine.
enum class errand : std::uint8_t {
  call,
  offload,
  post,
  coroutine_post,
  move,
  guest,  ///< The move of a connection that came from `serve`.
};

/// Work on its way to another thread. That thread calls one of `deliver` and `drop`, which owns it from then on.
class message : immovable {
 public:
  explicit message(errand kind) noexcept;
  virtual ~message() = default;
  virtual void deliver() noexcept = 0;
  virtual void drop() noexcept { delete this; }

  message* next = nullptr;
  errand purpose;
  task_role role;        ///< That of the task that it starts, if any.
  bool counted = false;  ///< Whether it takes a place in a bounded queue.
};

/// A loop's mailbox, or the pool of blocking threads.
class destination : immovable {
 public:
  /// Takes `sent`, unless it returns `errc::queue_full` or `errc::core_stopped`. Any thread may call it.
  virtual std::error_code try_send(message& sent) = 0;

 protected:
  ~destination() = default;
};

class mailbox;
struct core_set;

/// Like `try_send`, but never overtakes a task of this thread that is waiting for room.
std::error_code send_now(destination& target, message& sent);

/// Waits for room, in turn.
task<std::error_code> send_when_room(destination& target, message& sent);

/// Starts `body` at once. For a message that is being delivered to a loop.
void start_delivered_task(const message& delivered, task<> body);

/// A message that returns to its sender.
class request : public message, public pooled, owed_call {
 public:
  explicit request(errand kind);

  void deliver() noexcept final;
  void drop() noexcept final;

  /// Sends `call` and waits for it to come back. Throws what the function threw, or that the core has stopped.
  /// If the wait is cancelled with the request under way, `call` is left empty.
  static task<> round_trip(destination& target, std::unique_ptr<request>& call);

 protected:
  struct replier {
    void operator()(request* answered) const noexcept { answered->reply(); }
  };
  /// The duty to reply, which is met even if the task that holds it is cancelled.
  using reply_duty = std::unique_ptr<request, replier>;

  virtual void execute(reply_duty duty) = 0;

  std::exception_ptr error_;
  bool finished_ = false;

 private:
  class reply_wait;

  void reply() noexcept;

  std::shared_ptr<mailbox> sender_;
  const core_set* sender_set_;
  task_base* caller_ = nullptr;  // Only the sender's thread touches this.
  bool returning_ = false;
};

template <class Returned>
struct eventual {
  using type = Returned;
};
template <class T>
struct eventual<task<T>> {
  using type = T;
};

template <class Call>
class call_request final : public request {
  using returned = std::invoke_result_t<Call&>;

 public:
  using value_type = typename eventual<returned>::type;
  static_assert(!loop_bound<value_type>, "an object bound to a loop cannot be returned to another thread");

  call_request(errand kind, Call&& call) : request(kind), call_(std::move(call)) {}

  /// `Target` is a pointer, smart or not, to a `destination`.
  template <class Target>
  static task<value_type> run(Target target, std::unique_ptr<request> call) {
    co_await starting_regardless(round_trip(*target, call));
    // NOLINTNEXTLINE(*-unchecked-optional-access): round_trip throws unless the function has returned.
    if constexpr (!std::is_void_v<value_type>) co_return std::move(*static_cast<call_request&>(*call).value_);
  }

 private:
  void execute(reply_duty duty) override {
    if constexpr (is_task<returned>) {
      start_delivered_task(*this, execute_coroutine(std::move(duty)));
    } else {
      try {
        if constexpr (std::is_void_v<value_type>) {
          call_();
        } else {
          value_.emplace(call_());
        }
      } catch (...) {
        error_ = std::current_exception();
      }
      finished_ = true;
    }
  }

  task<> execute_coroutine([[maybe_unused]] reply_duty duty) {
    try {
      returned body = call_();
      rename_running_task(body.location());
      if constexpr (std::is_void_v<value_type>) {
        co_await body;
      } else {
        value_.emplace(co_await body);
      }
    } catch (...) {
      error_ = std::current_exception();
    }
    finished_ = true;
  }

  Call call_;
  std::optional<std::conditional_t<std::is_void_v<value_type>, std::monostate, value_type>> value_;
};

template <class Target, class Call>
auto call_at(Target target, Call call, errand kind = errand::call) {
  return call_request<Call>::run(std::move(target), std::make_unique<call_request<Call>>(kind, std::move(call)));
}

/// A call that nobody waits for. It is on the heap, because its memory changes threads for good.
template <class Call>
class one_way_call final : public message {
 public:
  one_way_call(errand kind, Call&& call) : message(kind), call_(std::move(call)) {}

  void deliver() noexcept override {
    std::unique_ptr<one_way_call> self(this);
    try {
      if constexpr (is_task<std::invoke_result_t<Call&>>) {
        start_delivered_task(*this, execute_coroutine(std::move(self)));
      } else {
        call_();
      }
    } catch (...) {
      scheduler::current().report(std::current_exception());
    }
  }

 private:
  static task<> execute_coroutine(std::unique_ptr<one_way_call> self) {
    auto body = self->call_();
    rename_running_task(body.location());
    co_await body;
  }

  Call call_;
};

}  // namespace cotick::detail
