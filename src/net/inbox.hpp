#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include <cotick/base/bytes.hpp>

namespace cotick::detail {

/// The unread bytes of a stream. What a read has taken stays where it is until the next read begins.
class inbox {
 public:
  std::size_t size() const noexcept { return bytes_.size(); }
  std::string_view view() const noexcept { return bytes_.view(); }

  void append(std::string_view arrived) {
    if (lent_ && bytes_.room() < arrived.size()) move_behind({});
    bytes_.append(arrived);
  }

  /// Takes over `arrived` instead of copying it, if nothing is unread and it would not hold much more than a copy.
  bool try_adopt(byte_buffer& arrived) noexcept {
    if (size() != 0 || arrived.room() > arrived.size()) return false;
    replace(std::move(arrived));
    return true;
  }

  std::string_view take(std::size_t count) noexcept {
    const std::string_view taken = view().substr(0, count);
    bytes_.consume(taken.size());
    lent_ = true;
    return taken;
  }

  /// `bytes` must be the end of what was taken last.
  void put_back(std::string_view bytes) { lent_ ? bytes_.unconsume(bytes.size()) : move_behind(bytes); }

  void discard() noexcept { replace({}); }

  /// Ends the life of the views handed out so far. An inbox that is empty then holds no memory.
  void reclaim() noexcept {
    lent_ = false;
    retired_.clear();
    if (bytes_.empty()) bytes_.clear();
  }

 private:
  /// Moves the unread bytes to a new buffer that starts with `first`.
  void move_behind(std::string_view first) {
    byte_buffer joined;
    joined.append(first);
    joined.append(view());
    replace(std::move(joined));
  }

  void replace(byte_buffer fresh) noexcept {
    if (std::exchange(lent_, false) && !has_retired()) retired_ = std::move(bytes_);
    bytes_ = std::move(fresh);
  }

  bool has_retired() const noexcept { return retired_.view().data() != nullptr; }

  byte_buffer bytes_;
  byte_buffer retired_;
  bool lent_ = false;
};

}  // namespace cotick::detail
