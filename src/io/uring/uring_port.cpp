#include "io/uring/uring_port.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <limits>

namespace cotick::detail {
namespace {

/// A larger one would gain little, and is likely to fall short.
constexpr std::size_t largest_unawaited_send = std::size_t{64} << 10;

}  // namespace

uring_port::uring_port(uring_context& context, int descriptor, io_events& events) noexcept
    : context_(context), events_(&events), descriptor_(descriptor) {
  ++context_.open_ports;
}

std::uint64_t uring_port::tag(request kind) const noexcept {
  return reinterpret_cast<std::uintptr_t>(this) | static_cast<std::uintptr_t>(kind);
}

void uring_port::issue(request kind, auto prepare) {
  io_uring_sqe& entry = context_.queues.next_entry();
  prepare(&entry);
  entry.user_data = tag(kind);
  in_flight_ |= bit(kind);
}

void uring_port::cancel(request kind) {
  if (!in_flight(kind) || (cancelled_ & bit(kind)) != 0) return;
  cancelled_ |= bit(kind);
  io_uring_sqe& entry = context_.queues.next_entry();
  io_uring_prep_cancel64(&entry, tag(kind), 0);
  entry.user_data = 0;  // Only the target's own last completion says that it is over.
  entry.flags |= IOSQE_CQE_SKIP_SUCCESS;
}

void uring_port::start_input(request kind) {
  input_kind_ = kind;
  input_wanted_ = true;
  if (!in_flight(kind)) arm_input();
}

void uring_port::arm_input() {
  issue(input_kind_, [this](io_uring_sqe* entry) {
    if (input_kind_ == request::accept) {
      return io_uring_prep_multishot_accept(entry, descriptor_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    }
    // A multishot receive has no back-pressure: in one pass it can deliver the whole pool.
    (flooding_ ? io_uring_prep_recv : io_uring_prep_recv_multishot)(entry, descriptor_, nullptr, 0, 0);
    entry->flags |= IOSQE_BUFFER_SELECT;
    entry->buf_group = ring::buffer_group;
  });
}

void uring_port::pause_input() {
  input_wanted_ = false;
  flooding_ = true;
  cancel(input_kind_);
}

void uring_port::connect(const address& remote) {
  remote_ = std::make_unique<socket_address>(remote);
  issue(request::connect,
        [this](io_uring_sqe* entry) { io_uring_prep_connect(entry, descriptor_, remote_->data(), remote_->size); });
}

void uring_port::issue_send(std::string_view bytes, int message_flags, std::uint8_t entry_flags) {
  const std::size_t size = std::min<std::size_t>(bytes.size(), std::numeric_limits<int>::max());
  send_size_ = static_cast<int>(size);
  issue(request::send, [&](io_uring_sqe* entry) {
    io_uring_prep_send(entry, descriptor_, bytes.data(), size, message_flags | MSG_NOSIGNAL);
    entry->flags |= entry_flags;
  });
}

void uring_port::send(std::string_view bytes) { issue_send(bytes, 0, 0); }

/// MSG_DONTWAIT ends the send within the call that submits it, and MSG_WAITALL makes a short one count as failed.
void uring_port::send_unawaited(std::string_view bytes) {
  if (bytes.size() > largest_unawaited_send) return send(bytes);
  issue_send(bytes, MSG_DONTWAIT | MSG_WAITALL, IOSQE_CQE_SKIP_SUCCESS);
  context_.unconfirmed.push_back(*this);
}

void uring_port::watch(direction way) {
  const bool input = way == direction::input;
  const request kind = input ? request::readable : request::writable;
  if (in_flight(kind)) return;
  issue(kind, [&](io_uring_sqe* entry) { io_uring_prep_poll_add(entry, descriptor_, input ? POLLIN : POLLOUT); });
}

void uring_port::stop() {
  stopping_ = true;
  input_wanted_ = false;
  for (std::uint8_t kind = 0; request{kind} != request::count; ++kind) cancel(request{kind});
  if (in_flight_ == 0) context_.stopped.push_back(*this);
}

void uring_port::abandon() {
  events_ = nullptr;
  stop();
  // A queued entry looks its descriptor up late, and a request in flight keeps the port number bound.
  if (in_flight_ != 0) context_.queues.enter(0);
}

void uring_port::retire() {
  const std::unique_ptr<uring_port> self(this);
  if (events_ != nullptr) events_->on_stopped();
}

void uring_port::dispatch(const ring::completion& done) {
  auto* const port = reinterpret_cast<uring_port*>(done.user_data & ~request_mask);
  port->complete(static_cast<request>(done.user_data & request_mask), done);
}

void uring_port::complete(request kind, const ring::completion& done) {
  if ((done.flags & IORING_CQE_F_MORE) == 0) {
    in_flight_ &= ~bit(kind);
    cancelled_ &= ~bit(kind);
  }

  if (kind == request::send) unlink();

  const std::error_code error = done.result < 0 ? system_code(-done.result) : std::error_code{};
  if (kind == request::accept) {
    complete_accept(done.result);
  } else if (kind == request::receive) {
    complete_receive(done);
  } else if (events_ == nullptr || done.result == -ECANCELED) {
    // Nobody waits for it.
  } else if (kind == request::connect) {
    remote_.reset();
    events_->on_connected(error);
  } else if (kind != request::send) {
    events_->on_ready(kind == request::readable ? direction::input : direction::output);
  } else if (error && done.result != -EAGAIN) {
    events_->on_sent(error);
  } else {
    events_->on_sent(static_cast<std::size_t>(std::max(done.result, 0)));
  }

  if (input_wanted_ && !in_flight(input_kind_)) {
    arm_input();
    context_.input_restarted = true;
  }
  if (stopping_ && in_flight_ == 0) context_.stopped.push_back(*this);
}

void uring_port::complete_accept(int outcome) {
  if (events_ == nullptr) {
    if (outcome >= 0) close(outcome);
  } else if (outcome >= 0) {
    events_->on_accepted(outcome);
  } else if (outcome != -ECANCELED) {
    input_wanted_ = false;
    events_->on_accepted(system_code(-outcome));
  }
}

void uring_port::complete_receive(const ring::completion& done) {
  const bool has_buffer = (done.flags & IORING_CQE_F_BUFFER) != 0;
  const unsigned buffer = done.flags >> IORING_CQE_BUFFER_SHIFT;
  if (done.result > 0) {
    const auto size = static_cast<std::size_t>(done.result);
    if (size < context_.queues.buffer_size() && (done.flags & IORING_CQE_F_SOCK_NONEMPTY) == 0) flooding_ = false;
    context_.forecast.note_input(counted_);
    byte_buffer& bytes = context_.queues.buffer(buffer);
    bytes.commit(size);
    events_->on_received_buffer(bytes);
  } else if (done.result != -ENOBUFS && done.result != -ECANCELED) {
    input_wanted_ = false;
    events_->on_received(done.result == 0 ? result<std::string_view>(std::string_view{}) : system_code(-done.result));
  }
  if (has_buffer) context_.queues.recycle_buffer(buffer);
}

}  // namespace cotick::detail
