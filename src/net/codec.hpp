#pragma once

#include <memory>

#include <cotick/base/result.hpp>
#include <cotick/net/framing.hpp>
#include <cotick/net/stream_filter.hpp>

#include "net/inbox.hpp"

namespace cotick::detail {

/// What lies between the bytes of a transport and the messages of an endpoint: a filter such as TLS, and above that a
/// framing. Either may be absent. It knows nothing of sockets, tasks or time.
class codec {
 public:
  void set_framing(framing& format, std::unique_ptr<framing> owned);
  bool has_framing() const noexcept { return framing_ != nullptr; }
  framing& format() const noexcept { return *framing_; }

  void set_filter(std::unique_ptr<stream_filter> filter);
  bool has_filter() const noexcept { return parts_ != nullptr && parts_->filter != nullptr; }

  /// Passes `wire` through the filter. What that leaves, or all of it if there is a backlog, joins the backlog.
  std::error_code filter_input(std::string_view wire, inbox& to);
  /// Passes on as much of the backlog as the filter takes in one go.
  std::error_code filter_backlog(inbox& to);
  std::size_t backlog_size() const noexcept { return parts_ != nullptr ? parts_->backlog.size() : 0; }
  void drop_backlog() noexcept;

  /// What it means that the transport's input has ended cleanly.
  std::error_code meaning_of_end() const;

  /// Asks the framing once, and takes what it consumed from the inbox. A message must be lent before the next call.
  framing::decoded decode(inbox& from, bool ended, std::size_t limit, byte_buffer& reply) {
    const framing::decoded step =
        framing_->decode({.bytes = from.view(), .seen = seen_, .ended = ended, .limit = limit, .reply = reply});
    if (step.consumed > from.size()) misuse("a framing consumed more bytes than it was given");
    from.take(step.consumed);
    seen_ = step.message || step.consumed != 0 ? 0 : from.size();
    return step;
  }

  /// Turns what has been framed into what goes on the wire. After a call that `is_last` there is no more.
  result<byte_buffer> filter_output(byte_buffer plain, bool is_last);

  std::size_t bytes_held() const noexcept;

 private:
  /// Apart, because a plain connection has none of them.
  struct parts {
    std::unique_ptr<framing> owned_framing;
    std::unique_ptr<stream_filter> filter;
    byte_buffer backlog;
    bool is_finished = false;
  };

  parts& own_parts() { return *(parts_ != nullptr ? parts_ : parts_ = std::make_unique<parts>()); }
  std::error_code run_filter(std::string_view& wire, inbox& to);

  framing* framing_ = nullptr;
  std::size_t seen_ = 0;  // By the framing.
  std::unique_ptr<parts> parts_;
};

}  // namespace cotick::detail
