#include <cotick/net/audience.hpp>

#include <array>
#include <atomic>

#include "net/endpoint.hpp"

namespace cotick {
namespace {

/// One message in each of the wire formats met so far.
class encodings {
 public:
  encodings(std::string_view message, message_kind kind) noexcept : message_(message), kind_(kind) {}

  /// Null if this member has to encode the message itself, which includes finding out why it cannot.
  const byte_buffer* find_for(const detail::endpoint& member) {
    const void* const format = member.format().wire_format();
    if (format == nullptr || message_.size() > member.limits().message) return nullptr;
    for (entry& each : entries_) {
      if (each.format == nullptr && !member.format().encode(message_, kind_, each.wire)) each.format = format;
      if (each.format == format) return &each.wire;
      if (each.format == nullptr) break;
    }
    return nullptr;
  }

 private:
  struct entry {
    const void* format = nullptr;
    byte_buffer wire;
  };

  std::string_view message_;
  message_kind kind_;
  std::array<entry, 4> entries_;
};

}  // namespace

audience::seat& audience::seat::operator=(seat&& other) noexcept {
  if (this == &other) return *this;
  leave();
  audience_ = std::exchange(other.audience_, nullptr);
  member_ = std::exchange(other.member_, nullptr);
  if (audience_ != nullptr && audience_->next_in_broadcast_ == &other) audience_->next_in_broadcast_ = this;
  list_node::operator=(std::move(other));
  return *this;
}

void audience::seat::leave() noexcept {
  audience* const left = std::exchange(audience_, nullptr);
  if (left == nullptr) return;
  member_->check_thread();
  if (left->next_in_broadcast_ == this) left->next_in_broadcast_ = left->seats_.after(*this);
  --left->size_;
  unlink();
  std::exchange(member_, nullptr)->release();
}

audience::~audience() {
  seats_.for_each([](seat& each) { each.leave(); });
}

audience::seat audience::join(connection& member) {
  seat taken;
  taken.audience_ = this;
  taken.member_ = &detail::stream_access::state(member);
  taken.member_->retain();
  seats_.push_back(taken);
  ++size_;
  return taken;
}

result<> audience::broadcast(std::string_view message, message_kind kind, const detail::endpoint* skipped,
                             bool replaces) {
  static std::atomic<detail::topic_id> last_topic = detail::connections_own_topic;
  if (replaces && topic_ == detail::no_topic) topic_ = ++last_topic;
  const detail::topic_id topic = replaces ? topic_ : detail::no_topic;

  encodings encoded(message, kind);
  std::error_code refusal;
  for (next_in_broadcast_ = seats_.front(); next_in_broadcast_ != nullptr;) {
    detail::endpoint& member = *std::exchange(next_in_broadcast_, seats_.after(*next_in_broadcast_))->member_;
    member.check_thread();
    if (&member == skipped || !member.takes_output()) continue;

    if (const byte_buffer* const wire = encoded.find_for(member)) {
      if (!member.enqueue(wire->view(), {.topic = topic})) ++detail::loop::current().counters.messages_sent;
    } else if (const std::error_code error = member.enqueue(message, {.frame_as = kind, .topic = topic})) {
      if (member.is_open()) refusal = error;
    }
  }
  return refusal;
}

}  // namespace cotick
