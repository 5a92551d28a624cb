#include <cstring>
#include <random>
#include <thread>

#include "support.hpp"

namespace {

using detail::block_pool;

constexpr std::size_t mebibyte = std::size_t{1} << 20;

template <std::size_t Bytes>
task<> holder() {
  std::array<volatile char, Bytes> state{};
  co_await wait_queue().wait();
  state[0] = 1;
}

}  // namespace

TEST_CASE("blocks never overlap, however they are freed, trimmed and reused" * doctest::skip(sanitized())) {
  struct block {
    unsigned char* bytes;
    std::size_t size;
    unsigned char fill;
  };
  std::mt19937_64 dice(1);
  std::vector<block> live;
  std::size_t damaged = 0;
  const auto release = [&](const block& old) {
    damaged += old.size - static_cast<std::size_t>(std::count(old.bytes, old.bytes + old.size, old.fill));
    block_pool::release(old.bytes, old.size);
  };
  const auto churn = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      const std::size_t usual_size = 1 + dice() % block_pool::largest_block;
      for (std::size_t total = dice() % (12 * mebibyte); total > block_pool::largest_block;) {
        const std::size_t size = dice() % 8 == 0 ? 1 + dice() % block_pool::largest_block : usual_size;
        const block& made = live.emplace_back(static_cast<unsigned char*>(block_pool::allocate(size)), size,
                                              static_cast<unsigned char>(1 + dice() % 255));
        std::memset(made.bytes, made.fill, size);
        total -= size;
      }
      std::ranges::shuffle(live, dice);
      for (const std::size_t left = dice() % 200; live.size() > left; live.pop_back()) release(live.back());
      for (int tick = 0; tick < 5; ++tick) block_pool::trim(round * 5s + tick * 1s);
    }
  };
  churn(3);
  std::jthread(churn, 10).join();  // Each thread frees some blocks of the other.
  churn(3);
  std::ranges::for_each(live, release);
  CHECK(damaged == 0);
}

TEST_CASE("the frames of one size are reused for another" * doctest::skip(sanitized())) {
  simulate([]() -> task<> {
    const std::size_t before = resident_bytes();
    task_group wave;
    for (const auto& [make, size] : {std::pair{&holder<400>, 500U}, {&holder<900>, 1000U}, {&holder<1900>, 2000U}}) {
      for (std::size_t total = 0; total < 100 * mebibyte; total += size) wave.spawn(make());
      co_await yield();
      co_await wave.cancel();
    }
    CHECK(resident_bytes() < before + 160 * mebibyte);
  });
}

TEST_CASE("after a spike even an idle loop gives the memory back, though some frames live on" *
          doctest::skip(sanitized())) {
  on_real_drivers([]() -> task<> {
    task_group survivors;
    task_group spike;
    for (int index = 0; index < 200'000; ++index) (index % 1000 == 0 ? survivors : spike).spawn(holder<900>());
    co_await yield();
    const std::size_t peak = resident_bytes();
    co_await spike.cancel();

    const auto shrinks_to = [](std::size_t bytes) {
      for (int look = 0; look < 3000 && resident_bytes() > bytes; ++look) std::this_thread::sleep_for(10ms);
      return resident_bytes() <= bytes;
    };
    const bool shrunk = co_await offload(shrinks_to, peak - 160 * mebibyte);
    CHECK(shrunk);
  });
}
