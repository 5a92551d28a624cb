#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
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

namespace detail {

class storage_share;

/// The storage that this thread's buffers have ever taken. No set of them can have grown by more than this has.
inline constinit thread_local std::size_t buffer_bytes_taken = 0;

}  // namespace detail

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

  /// The size of its storage.
  std::size_t capacity() const noexcept { return block_ != nullptr ? block_->capacity : 0; }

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
    block* const left = std::exchange(block_, nullptr);
    if (left != nullptr && --left->holders == 0) recycle(left);
  }

 private:
  friend detail::storage_share;

  struct block {
    std::size_t capacity;
    std::size_t begin;
    std::size_t end;
    union {
      std::size_t holders;  // The buffer and its shares.
      block* next_cached;
    };

    char* bytes() noexcept { return reinterpret_cast<char*>(this + 1); }
  };
  class cache;

  char* front() const noexcept { return block_ != nullptr ? block_->bytes() + block_->begin : nullptr; }
  void make_room(std::size_t count);
  static void recycle(block* spent) noexcept;

  block* block_ = nullptr;
};

namespace detail {

/// Keeps a buffer's present storage from being reused, so that views of what it has consumed stay valid after it has
/// moved on. The buffer and all shares of it must stay on one thread.
class storage_share {
 public:
  storage_share() = default;
  explicit storage_share(const byte_buffer& shared) noexcept {
    holder_.block_ = shared.block_;
    if (holder_.block_ != nullptr) ++holder_.block_->holders;
  }
  storage_share(const storage_share& other) noexcept : storage_share(other.holder_) {}
  storage_share(storage_share&& other) noexcept = default;
  storage_share& operator=(storage_share other) noexcept {
    std::swap(holder_.block_, other.holder_.block_);
    return *this;
  }
  ~storage_share() = default;

  /// Copies `bytes` to new storage, and points them at it.
  static storage_share of_copy(std::string_view& bytes) {
    storage_share copy;
    copy.holder_.append(bytes);
    bytes = bytes.empty() ? "" : copy.holder_.view();
    return copy;
  }

  bool holds(std::string_view bytes) const noexcept {
    byte_buffer::block* const held = holder_.block_;
    return held != nullptr && std::less_equal<const char*>{}(held->bytes(), bytes.data()) &&
           std::less_equal<const char*>{}(bytes.data(), held->bytes() + held->end);
  }

 private:
  byte_buffer holder_;
};

}  // namespace detail

}  // namespace cotick
