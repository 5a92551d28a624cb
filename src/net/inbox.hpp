#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include <cotick/base/bytes.hpp>

namespace cotick::detail {

/// The unread bytes of a stream. What a read has taken stays where it is until the next read begins, and after that
/// for as long as someone has a share of its storage.
class inbox {
 public:
  std::size_t size() const noexcept { return bytes_.size(); }
  std::string_view view() const noexcept { return bytes_.view(); }
  std::size_t bytes_held() const noexcept { return bytes_.capacity(); }

  void append(std::string_view arrived) { bytes_.append(arrived); }

  /// Takes over `arrived` instead of copying it, if nothing is unread and it would not hold much more than a copy.
  bool try_adopt(byte_buffer& arrived) noexcept {
    if (size() != 0 || arrived.room() > arrived.size()) return false;
    bytes_ = std::move(arrived);
    return true;
  }

  std::string_view take(std::size_t count) noexcept {
    const std::string_view taken = view().substr(0, count);
    bytes_.consume(taken.size());
    lent_ = storage_share(bytes_);
    return taken;
  }

  /// Makes `message` the thing taken last. It is copied if it lies elsewhere, such as in a buffer of the framing's.
  std::string_view lend(std::string_view message) {
    if (!lent_.holds(message)) lent_ = storage_share::of_copy(message);
    return message;
  }

  /// Keeps what was taken last valid.
  storage_share share() const noexcept { return lent_; }

  /// `bytes` must be the end of what was taken last.
  void put_back(std::string_view bytes) {
    const bool still_in_place = bytes.data() + bytes.size() == view().data();
    still_in_place ? bytes_.unconsume(bytes.size()) : move_behind(bytes);
  }

  void discard() noexcept { bytes_.clear(); }

  /// Ends the life of the views that have no share. An inbox that is empty then holds no memory.
  void reclaim() noexcept {
    lent_ = {};
    if (bytes_.empty()) bytes_.clear();
  }

  /// Before a change of threads, because shares are not counted atomically. `taken` is pointed at a copy.
  void stop_sharing(std::optional<std::string_view>& taken) {
    move_behind({});
    lent_ = taken ? storage_share::of_copy(*taken) : storage_share{};
  }

 private:
  /// Moves the unread bytes to a new buffer that starts with `first`.
  void move_behind(std::string_view first) {
    byte_buffer joined;
    joined.append(first);
    joined.append(view());
    bytes_ = std::move(joined);
  }

  byte_buffer bytes_;
  storage_share lent_;
};

}  // namespace cotick::detail
