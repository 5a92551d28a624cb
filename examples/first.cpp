#include <iostream>

#include <cotick/cotick.hpp>

using namespace cotick;

task<> poison(int& health) {
  for (int dose = 0; dose < 3; ++dose) {
    co_await sleep_ticks(10);  // A tick is 10 ms.
    health -= 3;
    std::cout << "tick " << now() << ": health " << health << '\n';
  }
}

task<> game() {
  int health = 100;
  task_group effects;  // Its tasks end when it does.
  effects.spawn(poison(health));
  co_await effects.join();
}

int main() { run(game()); }
