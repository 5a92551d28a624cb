#include "net/codec.hpp"

#include <algorithm>

namespace cotick::detail {

void codec::set_framing(framing& format, std::unique_ptr<framing> owned) {
  framing_ = &format;
  if (owned != nullptr) own_parts().owned_framing = std::move(owned);
}

void codec::set_filter(std::unique_ptr<stream_filter> filter) {
  if (has_filter()) misuse("a stream was given a second filter");
  if (filter == nullptr) misuse("a stream was given a null filter");
  own_parts().filter = std::move(filter);
}

/// Leaves in `wire` what the filter did not take.
std::error_code codec::run_filter(std::string_view& wire, inbox& to) {
  byte_buffer plain;
  const std::error_code error = parts_->filter->decode(wire, plain);
  to.append(plain.view());
  wire.remove_prefix(wire.size() - (error ? 0 : std::min(parts_->filter->left_over(), wire.size())));
  return error;
}

std::error_code codec::filter_input(std::string_view wire, inbox& to) {
  const std::error_code error = backlog_size() == 0 ? run_filter(wire, to) : std::error_code{};
  parts_->backlog.append(wire);
  return error;
}

std::error_code codec::filter_backlog(inbox& to) {
  std::string_view rest = parts_->backlog.view();
  const std::error_code error = run_filter(rest, to);
  rest.empty() ? drop_backlog() : parts_->backlog.consume(backlog_size() - rest.size());
  return error;
}

void codec::drop_backlog() noexcept {
  if (parts_ != nullptr) parts_->backlog.clear();
}

std::error_code codec::meaning_of_end() const {
  return has_filter() ? parts_->filter->on_input_end() : errc::end_of_stream;
}

result<byte_buffer> codec::filter_output(byte_buffer plain, bool is_last) {
  if (!has_filter()) return plain;
  byte_buffer wire;
  if (parts_->is_finished) return wire;
  if (const std::error_code error = parts_->filter->encode(plain.view(), wire)) return error;
  parts_->is_finished = is_last;
  if (is_last) parts_->filter->finish(wire);
  return wire;
}

std::size_t codec::bytes_held() const noexcept {
  if (parts_ == nullptr) return 0;
  return parts_->backlog.capacity() + (parts_->owned_framing != nullptr ? parts_->owned_framing->bytes_held() : 0);
}

}  // namespace cotick::detail
