#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

/// The fuzzer's bytes, as a source of choices and then of payload. Once they run out, every choice is 0.
class fuzz_input {
 public:
  fuzz_input(const std::uint8_t* data, std::size_t size) : rest(reinterpret_cast<const char*>(data), size) {}

  std::uint64_t operator()(std::uint64_t bound) {
    std::uint64_t choice = 0;
    for (std::uint64_t span = bound - 1; span != 0 && !rest.empty(); span >>= 8, rest.remove_prefix(1)) {
      choice = choice << 8 | static_cast<unsigned char>(rest.front());
    }
    return choice % bound;
  }

  std::string_view rest;
};

/// Each target defines this, and throws or aborts when it finds a fault.
void fuzz(fuzz_input& input);

// NOLINTNEXTLINE(*-identifier-naming,misc-definitions-in-headers): libFuzzer's name, in one file of each target.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuzz_input input(data, size);
  fuzz(input);
  return 0;
}
