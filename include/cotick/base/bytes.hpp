#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

namespace cotick {

/// Bytes travel as `std::string_view`, whether they are text or not. This views an object or an array as bytes.
template <class T>
  requires(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::is_same_v<T, std::string_view>)
std::string_view bytes_of(const T& object) noexcept {
  return {reinterpret_cast<const char*>(&object), sizeof object};
}
template <class T, std::size_t Extent>
  requires std::is_trivially_copyable_v<T>
std::string_view bytes_of(std::span<T, Extent> objects) noexcept {
  return {reinterpret_cast<const char*>(objects.data()), objects.size_bytes()};
}

/// A queue of contiguous bytes: append at the back, consume from the front.
///
/// It is one pointer wide, and holds no memory after `clear`. Storage is recycled through a bounded per-thread cache.
class byte_buffer {
 public:
  byte_buffer() = default;
  byte_buffer(byte_buffer&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  byte_buffer& operator=(byte_buffer&& other) noexcept {
    byte_buffer taken(std::move(other));
    std::swap(block_, taken.block_);
    return *this;
  }
  ~byte_buffer() { clear(); }

  std::size_t size() const noexcept { return block_ != nullptr ? block_->end - block_->begin : 0; }
  bool empty() const noexcept { return size() == 0; }
  std::span<char> span() noexcept { return {front(), size()}; }
  std::string_view view() const noexcept { return {front(), size()}; }

  /// How many bytes can be appended before the contents have to move.
  std::size_t room() const noexcept { return block_ != nullptr ? block_->capacity - block_->end : 0; }

  /// Returns space for at least `count` bytes at the back. `commit` appends those that were written there.
  char* prepare(std::size_t count) {
    if (block_ == nullptr || room() < count) make_room(count);
    return block_->bytes() + block_->end;
  }
  void commit(std::size_t count) noexcept { block_->end += count; }

  void append(std::string_view bytes) {
    if (bytes.empty()) return;
    std::memcpy(prepare(bytes.size()), bytes.data(), bytes.size());
    commit(bytes.size());
  }

  /// Drops bytes from the front. Views of them stay valid until the contents move or are cleared.
  void consume(std::size_t count) noexcept {
    if (count != 0) block_->begin += count;
  }

  /// Takes back the last `count` bytes consumed, which must not have moved.
  void unconsume(std::size_t count) noexcept { block_->begin -= count; }

  /// Removes bytes from the middle.
  void erase(std::size_t offset, std::size_t count) noexcept;

  void clear() noexcept {
    if (block_ != nullptr) recycle(std::exchange(block_, nullptr));
  }

 private:
  struct block {
    std::size_t capacity;
    std::size_t begin;
    std::size_t end;
    block* next_cached;

    char* bytes() noexcept { return reinterpret_cast<char*>(this + 1); }
  };
  class cache;

  char* front() const noexcept { return block_ != nullptr ? block_->bytes() + block_->begin : nullptr; }
  void make_room(std::size_t count);
  static void recycle(block* spent) noexcept;

  block* block_ = nullptr;
};

}  // namespace cotick
