#include "fuzz/fuzz_input.hpp"
#include "wheel/wheel_model.hpp"

void fuzz(fuzz_input& input) {
  wheel_model model((std::int64_t{1} << input(62)) - 1);
  while (!input.rest.empty()) model.step(input);
  model.advance(cotick::timing_wheel::never);
}
