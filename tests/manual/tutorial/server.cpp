#include <iostream>

#include "room.hpp"

int main() {
  try {
    run(room_server(address::loopback(7000)), {.stop_on_signals = true});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
