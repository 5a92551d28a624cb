#include "net/outbox.hpp"

#include <algorithm>
#include <cstring>

namespace cotick::detail {
namespace {

constexpr std::size_t most_marks_to_scan = 8;

}  // namespace

void outbox::replace(topic_id topic, std::size_t size) {
  if (mark* const stale = find(topic)) {
    stale->topic = no_topic;
    stale_bytes_ += stale->size;
  }
  if (size != 0) {
    marks_.push_back({topic, bytes_.size() - size, size});
    if (index_ != nullptr) (*index_)[topic] = marks_.size() - 1;
  }
  if (stale_bytes_ > bytes_.size() / 2) close_gaps();
}

outbox::mark* outbox::find(topic_id topic) {
  if (marks_.size() <= most_marks_to_scan) {
    const auto found = std::ranges::find(marks_, topic, &mark::topic);
    return found != marks_.end() ? &*found : nullptr;
  }
  if (index_ == nullptr) {
    index_ = std::make_unique<decltype(index_)::element_type>();
    for (std::size_t place = 0; place < marks_.size(); ++place) (*index_)[marks_[place].topic] = place;
  }
  const auto found = index_->extract(topic);
  return found ? &marks_[found.mapped()] : nullptr;
}

void outbox::close_gaps() noexcept {
  char* const base = bytes_.span().data();
  std::size_t removed = 0;
  std::size_t settled = 0;  // The bytes before this offset have been moved or dropped.
  const auto move_down_to = [&](std::size_t end) {
    std::memmove(base + settled - removed, base + settled, end - settled);
  };
  for (mark& each : marks_) {
    if (each.topic != no_topic) {
      each.offset -= removed;
      continue;
    }
    move_down_to(each.offset);
    settled = each.offset + each.size;
    removed += each.size;
  }
  move_down_to(bytes_.size());
  bytes_.erase(bytes_.size() - removed, removed);
  std::erase_if(marks_, [](const mark& each) { return each.topic == no_topic; });
  stale_bytes_ = 0;
  index_.reset();
}

byte_buffer outbox::take() noexcept {
  if (stale_bytes_ != 0) close_gaps();
  marks_.capacity() > most_marks_to_scan ? void(marks_ = std::vector<mark>()) : marks_.clear();
  index_.reset();
  return std::move(bytes_);
}

}  // namespace cotick::detail
