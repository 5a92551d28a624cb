#include "io/epoll/epoll_port.hpp"

#include <sys/epoll.h>

#include <cerrno>
#include <memory>

#include "base/socket_address.hpp"

namespace cotick::detail {

/// Also makes epoll look at the descriptor afresh, and report it if it is ready now.
void epoll_port::register_interest() {
  epoll_event interest{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET, .data = {.ptr = this}};
  if (epoll_ctl(context_.descriptor, registered_ ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, descriptor_, &interest) == 0) {
    registered_ = true;
    return;
  }
  early_error_ = errno;
  signal(EPOLLERR);
}

void epoll_port::signal(std::uint32_t events) noexcept {
  const bool broken = (events & (EPOLLHUP | EPOLLERR)) != 0;
  // No further edge comes after a hang-up, and a read stops short at an urgent byte.
  reads_to_the_end_ |= broken || (events & (EPOLLRDHUP | EPOLLPRI)) != 0;
  readable_ |= broken || (events & (EPOLLIN | EPOLLRDHUP)) != 0;
  writable_ |= broken || (events & EPOLLOUT) != 0;
  context_.runnable.push_back(*this);
}

void epoll_port::start_input(input kind) {
  input_ = kind;
  if (!registered_) register_interest();
  if (readable_) context_.unfinished.push_back(*this);
}

void epoll_port::connect(const address& remote) {
  output_ = output::connect;
  writable_ = false;
  socket_address name(remote);
  if (::connect(descriptor_, name.data(), name.size) == 0 || errno == EINPROGRESS) return register_interest();
  early_error_ = errno;
  signal(EPOLLERR);
}

void epoll_port::send(std::string_view bytes) {
  output_ = output::send;
  unsent_ = bytes;
  if (writable_) context_.runnable.push_back(*this);
}

void epoll_port::watch(direction way) {
  // Someone else reads and writes this descriptor, so what was known about it is stale.
  if (way == direction::input) {
    input_ = input::watch;
    readable_ = false;
  } else {
    output_ = output::watch;
    writable_ = false;
  }
  register_interest();
}

void epoll_port::stop() {
  if (registered_) epoll_ctl(context_.descriptor, EPOLL_CTL_DEL, descriptor_, nullptr);
  input_ = input::none;
  output_ = output::none;
  stopping_ = true;
  context_.runnable.push_back(*this);
}

void epoll_port::abandon() {
  events_ = nullptr;
  stop();
}

void epoll_port::run() {
  if (stopping_) {
    const std::unique_ptr<epoll_port> self(this);
    if (events_ != nullptr) events_->on_stopped();
    return;
  }
  if (!unfinished_port::linked()) take_input();
  if (writable_ && output_ != output::none) run_output();
}

void epoll_port::take_input() {
  if (may_have_input()) run_input();
  if (may_have_input()) context_.unfinished.push_back(*this);
}

void epoll_port::run_input() {
  if (input_ == input::accept) return accept_one();
  if (input_ == input::receive) return receive_once();
  input_ = input::none;
  events_->on_ready(direction::input);
}

void epoll_port::accept_one() {
  const int accepted = accept4(descriptor_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (accepted >= 0) return events_->on_accepted(accepted);
  if (errno == EAGAIN && early_error_ == 0) {
    readable_ = false;
    return;
  }
  input_ = input::none;
  events_->on_accepted(system_code(early_error_ != 0 ? std::exchange(early_error_, 0) : errno));
}

void epoll_port::receive_once() {
  const std::span<char> buffer = context_.receive_buffer;
  const ssize_t count = recv(descriptor_, buffer.data(), buffer.size(), 0);
  if (count < 0 && errno == EAGAIN && early_error_ == 0) {
    readable_ = false;
    return;
  }
  if (count <= 0) input_ = input::none;
  if (count < 0) return events_->on_received(system_code(early_error_ != 0 ? early_error_ : errno));

  // A short read has emptied the socket, which saves asking again.
  const auto size = static_cast<std::size_t>(count);
  readable_ = size == buffer.size() || reads_to_the_end_;
  context_.forecast.note_input(counted_);
  events_->on_received(std::string_view(buffer.data(), size));
}

void epoll_port::run_output() {
  if (output_ == output::send) return send_once();
  if (std::exchange(output_, output::none) == output::watch) return events_->on_ready(direction::output);

  int error = early_error_;
  socklen_t size = sizeof error;
  if (error == 0) getsockopt(descriptor_, SOL_SOCKET, SO_ERROR, &error, &size);
  events_->on_connected(error != 0 ? system_code(error) : std::error_code{});
}

void epoll_port::send_once() {
  const ssize_t count = ::send(descriptor_, unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  if (count < 0 && errno == EAGAIN && early_error_ == 0) {
    writable_ = false;
    if (!registered_) register_interest();
    return;
  }
  output_ = output::none;
  if (count < 0) return events_->on_sent(system_code(early_error_ != 0 ? early_error_ : errno));
  events_->on_sent(static_cast<std::size_t>(count));
}

}  // namespace cotick::detail
