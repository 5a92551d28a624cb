#include <cotick/base/error.hpp>

#include <string>

#include <cotick/base/error_category.hpp>

namespace cotick {
namespace {

std::string describe_error(int code) {
  switch (static_cast<errc>(code)) {
    case errc::timed_out: return "timed out";
    case errc::end_of_stream: return "end of stream";
    case errc::truncated: return "the input ended in the middle of a message";
    case errc::closed: return "closed on this side";
    case errc::shutting_down: return "the server is shutting down";
    case errc::message_too_long: return "message too long";
    case errc::malformed_message: return "the message breaks the rules of its framing";
    case errc::outbox_full: return "the peer reads too slowly: its outbox is full";
    case errc::peer_stalled: return "the peer has stopped taking output";
    case errc::bad_address: return "not a numeric IPv4 or IPv6 address";
    case errc::host_not_found: return "host not found";
    case errc::name_lookup_failed: return "the name lookup failed";
    case errc::queue_full: return "the queue is full";
    case errc::core_stopped: return "the core has stopped";
    case errc::burst_too_large: return "too much was sent at once; use write for bulk data";
    case errc::message_stalled: return "the peer did not finish its message in time";
    case errc::over_budget: return "the server ran short of memory for buffers";
  }
  return "unknown error";
}

class category final : public detail::error_category {
 public:
  category() noexcept : detail::error_category("cotick", describe_error) {}

  std::error_condition default_error_condition(int code) const noexcept override {
    if (static_cast<errc>(code) == errc::timed_out) return std::errc::timed_out;
    return {code, *this};
  }
};

}  // namespace

std::error_code make_error_code(errc code) noexcept {
  static const category instance;
  return {static_cast<int>(code), instance};
}

}  // namespace cotick
