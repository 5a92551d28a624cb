// The handles and waits of `tcp_stream` and `connection`. The logic is in `endpoint`.

#include <cotick/net/connection.hpp>

#include "net/endpoint.hpp"

namespace cotick {
namespace detail {

read_wait::read_wait(endpoint& stream, std::size_t least, std::size_t most) noexcept
    : ticket(stream.reader, wait_reason::input), stream_(&stream), least_(least), most_(most) {}

bool read_wait::await_ready() { return may_pass(stream_->begin_read(least_)); }

result<std::string_view> read_wait::await_resume() {
  if (!leave()) return errc::closed;
  return stream_->take_bytes(least_, most_);
}

receive_wait::receive_wait(endpoint& stream) noexcept : ticket(stream.reader, wait_reason::input), stream_(&stream) {}

bool receive_wait::await_ready() { return may_pass(stream_->begin_receive()); }

result<std::string_view> receive_wait::await_resume() {
  if (!leave()) return errc::closed;
  return stream_->take_message();
}

write_wait::write_wait(endpoint& stream, std::string_view bytes, std::optional<message_kind> kind) noexcept
    : ticket(stream.writers, wait_reason::output), kind_(kind), stream_(&stream), bytes_(bytes) {}

bool write_wait::await_ready() { return may_pass(stream_->may_write()); }

result<> write_wait::await_resume() {
  if (!leave()) return errc::closed;
  const std::error_code error = stream_->enqueue(bytes_, {.frame_as = kind_, .waited_for_room = true});
  stream_->wake_next_writer();
  return error;
}

void stream_handle::close_and_release::operator()(endpoint* state) const noexcept {
  state->check_thread();
  state->close();
  state->release();
}

endpoint& stream_handle::state() const noexcept {
  if (state_ == nullptr) misuse("a stream or connection was used after it had been moved from");
  state_->check_thread();
  return *state_;
}

task<result<>> stream_handle::flush() { return state().flushed(); }
void stream_handle::shutdown_output() { state().end_output(); }
void stream_handle::close() { state().close(); }
bool stream_handle::is_open() const noexcept { return state_ != nullptr && state().is_open(); }
std::error_code stream_handle::error() const noexcept { return state().error(); }
std::size_t stream_handle::unsent() const noexcept { return state().unsent(); }
address stream_handle::peer_address() const noexcept { return state().peer(); }
address stream_handle::local_address() const noexcept { return state().local(); }
stream_limits stream_handle::limits() const noexcept { return state().limits(); }
void stream_handle::charge_to_budget(std::size_t bytes) { state().charge_to_budget(bytes); }
void stream_handle::set_limits(const stream_limits& limits) { state().set_limits(limits); }

}  // namespace detail

void tcp_stream::unread(std::size_t count) { state().unread(count); }
result<> tcp_stream::send(std::string_view bytes) { return state().enqueue(bytes, {}); }
void tcp_stream::set_filter(std::unique_ptr<stream_filter> filter) { state().set_filter(std::move(filter)); }

connection::connection(tcp_stream stream, framing& format)
    : stream_handle(detail::stream_access::take(std::move(stream))) {
  state().set_framing(format, nullptr);
}

connection::connection(tcp_stream stream, std::unique_ptr<framing> format)
    : stream_handle(detail::stream_access::take(std::move(stream))) {
  if (format == nullptr) detail::misuse("a connection was given a null framing");
  framing& kept = *format;
  state().set_framing(kept, std::move(format));
}

message_kind connection::received_kind() const noexcept { return state().received_kind(); }
framing& connection::format() const noexcept { return state().format(); }

result<> connection::send(std::string_view message, message_kind kind) {
  return state().enqueue(message, {.frame_as = kind});
}

result<> connection::send_latest(std::string_view message, message_kind kind) {
  return state().enqueue(message, {.frame_as = kind, .topic = detail::connections_own_topic});
}

}  // namespace cotick
