#include <cotick/net/move_to.hpp>

#include "cores/mailbox.hpp"
#include "net/endpoint.hpp"

namespace cotick::detail {

task<result<>> send_stream(core_handle core, endpoint& stream, std::unique_ptr<message> carrier) {
  if (const std::shared_ptr<admissions>& port = stream.admitted.port()) {
    carrier->purpose = errand::guest;
    stream.claim_grace(std::make_shared<grace_claim>(port, mailbox::current()->grace.census));
  }
  if (core != this_core()) co_await stream.leave_loop();
  const std::error_code error = co_await send_when_room(*core, *carrier);
  if (!error) static_cast<void>(carrier.release());  // NOLINT(*-unused-return-value): the other core owns it now.
  co_return error;
}

std::shared_ptr<grace_claim> receive_stream(endpoint& stream) {
  stream.join_loop();
  return stream.grace();
}

}  // namespace cotick::detail
