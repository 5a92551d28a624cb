#pragma once

#include <liburing.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <cotick/base/bytes.hpp>
#include <cotick/base/list.hpp>
#include <cotick/io/options.hpp>
#include <cotick/wheel/slot.hpp>

namespace cotick::detail {

/// One io_uring instance and its provided buffers. It hides that queues fill up; it knows nothing of sockets.
class ring : immovable {
 public:
  static constexpr std::uint16_t buffer_group = 0;

  struct completion {
    std::uint64_t user_data;
    int result;
    unsigned flags;
  };

  /// Throws `std::system_error` if the kernel denies io_uring or is older than Linux 6.1.
  /// `before_enter` is called ahead of each system call.
  ring(const uring_options& options, std::function<void()> before_enter);
  ~ring();

  /// An entry to fill in. If the queue is full, it is submitted first.
  io_uring_sqe& next_entry();

  unsigned unsubmitted() const noexcept { return io_uring_sq_ready(&ring_); }

  /// Submits what is queued, lets the kernel finish deferred work, and waits for `least` completions, a signal or the
  /// end of `limit`.
  void enter(unsigned least, std::optional<__kernel_timespec> limit = std::nullopt);

  /// Hands each completion so far to `handle`, which may queue new entries, and returns their number.
  std::size_t reap(auto handle) {
    std::size_t count = 0;
    take_all_completions();
    for (const completion& each : taken_) prefetch_line(each.user_data);  // It is the address of whoever asked.
    for (; count < taken_.size(); ++count) handle(completion{taken_[count]});
    taken_.clear();
    return count;
  }

  std::size_t unreaped() const noexcept { return taken_.size() + io_uring_cq_ready(&ring_); }
  bool has_completions() const noexcept { return unreaped() != 0; }
  bool overflowed() const noexcept { return io_uring_cq_has_overflow(&ring_); }

  /// The kernel raises a bit here when a request has finished and awaits the next `enter`, which clears it.
  const unsigned* flags() const noexcept { return ring_.sq.kflags; }

  std::size_t buffer_size() const noexcept { return buffer_size_; }
  /// A buffer that the kernel has filled. The caller may move from it, and must recycle it either way.
  byte_buffer& buffer(unsigned id) noexcept { return buffers_[id]; }
  void recycle_buffer(unsigned id);

 private:
  struct unmap {
    std::size_t size;
    void operator()(void* memory) const noexcept;
  };

  void provide_buffers();
  void take_completions();
  void take_all_completions();

  io_uring ring_{};
  unsigned enter_flags_ = IORING_ENTER_GETEVENTS;
  std::function<void()> before_enter_;
  std::vector<completion> taken_;

  unsigned buffer_size_;
  std::vector<byte_buffer> buffers_;
  std::unique_ptr<void, unmap> buffer_table_;
  std::uint16_t buffer_tail_ = 0;
};

}  // namespace cotick::detail
