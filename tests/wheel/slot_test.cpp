#include <list>
#include <random>

#include "support.hpp"

TEST_CASE("a slot gives its nodes in the order pushed, whichever are cancelled") {
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 dice(seed);
    std::vector<wheel_node> nodes(1500);
    detail::slot queue;
    std::list<const wheel_node*> model;

    // Each phase favours one operation, so that the slot spans many chunks, thins out and runs dry.
    for (int phase = 0; phase < 40; ++phase) {
      const std::uint64_t favoured = dice() % 3;
      for (int step = 0; step < 3000; ++step) {
        const std::uint64_t operation = dice() % 20 != 0 ? favoured : dice() % 3;
        wheel_node& node = nodes[dice() % nodes.size()];
        if (operation == 0 && !node.pending()) {
          queue.push(node);
          model.push_back(&node);
        } else if (operation == 1 && node.pending()) {
          node.cancel();
          model.remove(&node);
        } else if (operation == 2 && !model.empty() && step % 4 == 0) {
          REQUIRE(&queue.pop() == model.front());
          model.pop_front();
        }
      }
      REQUIRE(queue.size() == model.size());
      CHECK(queue.bytes_held() <= 2048 + 64 * queue.size());
    }
  }
}
