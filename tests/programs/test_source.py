"""Rules about the source that a compiler would not notice by itself."""

import json
import re
import shlex
import subprocess
import unittest

from harness import BUILD, SOURCE

CORE = ["base", "wheel", "task", "io", "loop", "time", "sync", "cores", "net", "sim"]
MODULES_AND_NEEDS = {"inspect": [], "tls": [], "http": [], "websocket": ["http"], "redis": ["tls"]}
INCLUDE = re.compile(r'#include (<cotick/|")(\w+)/')


def compiler_errors(program):
    command = shlex.split(json.loads((BUILD / "compile_commands.json").read_text())[0]["command"])
    compiler = command[:next(place for place, word in enumerate(command) if word.startswith("-"))]
    flags = ["-std=c++20", "-fsyntax-only", f"-I{SOURCE}/include", f"-I{BUILD}/include", "-xc++", "-"]
    return subprocess.run(compiler + flags, input=program, capture_output=True, text=True).stderr


class Layers(unittest.TestCase):
    def test_a_folder_includes_only_those_above_it(self):
        for root in (SOURCE / "include/cotick", SOURCE / "src"):
            for path in root.glob("*/**/*pp"):
                own = path.relative_to(root).parts[0]
                allowed = CORE[:CORE.index(own)] if own in CORE else CORE + MODULES_AND_NEEDS.get(own, [])
                for opening, layer in INCLUDE.findall(path.read_text()):
                    self.assertIn(layer, [own, *allowed], path)
                    self.assertFalse(own not in CORE and opening == '"' and layer in CORE, path)

    def test_public_headers_include_no_other_library(self):
        for path in (SOURCE / "include").rglob("*.hpp"):
            self.assertEqual(re.findall(r"#include <(?!cotick/)(.*[./].*)>", path.read_text()), [], path)


class Refusals(unittest.TestCase):
    def test_what_could_dangle_on_another_thread_does_not_compile(self):
        errors = compiler_errors("""
            #include <cotick/cores/offload.hpp>
            #include <cotick/sync/event.hpp>
            void misuse(int local) {
              auto a = cotick::offload([](auto) {}, &local);
              auto b = cotick::offload([](auto) {}, std::string_view());
              auto c = cotick::offload([](auto) {}, std::vector<std::string_view>());
              auto d = cotick::offload([](auto) {}, std::make_shared<cotick::event>());
              auto e = cotick::offload([local] { return local; });
              auto fine = cotick::offload([](int*) {}, cotick::vouch(&local));
            }""")
        self.assertEqual(len(re.findall("error: .*cannot go to another thread", errors)), 4, errors)
        self.assertEqual(len(re.findall("error: .*must have no captures", errors)), 1, errors)

    def test_what_could_dangle_in_a_finally_does_not_compile(self):
        errors = compiler_errors("""
            #include <cotick/cotick.hpp>
            void misuse(int local) {
              auto a = cotick::finally(&local, [](auto) {});
              auto b = cotick::finally(std::string_view(), [](auto) {});
              auto c = cotick::finally(0, [&local](int) { ++local; });
              auto fine = cotick::finally(cotick::vouch(&local), [](int*) {});
              auto d = cotick::offload([](auto) {}, cotick::finally(0, [](int) {}));
              cotick::destroy_soon(&local);
            }""")
        for count, complaint in ((2, "value of a finally"), (1, "function of a finally"),
                                 (1, "cannot take the result of finally"), (1, "destroy_soon takes an owner")):
            self.assertEqual(len(re.findall("error: .*" + complaint, errors)), count, errors)

    def test_ignoring_a_cancel_a_try_send_or_a_finally_is_warned_of(self):
        warnings = compiler_errors("""
            #include <cotick/cotick.hpp>
            void careless(cotick::task_group& group, cotick::channel<int>& moves) {
              group.cancel();
              moves.try_send(1);
              cotick::finally(0, [](int) {});
            }""")
        for advice in (r"co_await group.cancel\(\), or group.cancel_soon\(\)", "the value is not sent", "keep it in a"):
            self.assertRegex(warnings, "warning: .*" + advice)

    def test_gcc_12_refuses_temporaries_that_it_would_destroy_twice(self):
        if compiler_errors("#if defined(__clang__) || __GNUC__ > 12\n#error\n#endif\n"):
            self.skipTest("this compiler does not have the fault")
        errors = compiler_errors("""
            #include <cotick/net/serve.hpp>
            #include <cotick/sync/channel.hpp>
            struct order { std::string text; };
            cotick::task<> misuse(cotick::channel<order>& orders, cotick::listener& door, std::string name) {
              co_await orders.send(order{"attack"});
              co_await serve(door, [name](cotick::tcp_stream) -> cotick::task<> { co_return; });
            }""")
        self.assertEqual(len(re.findall("error: .*cotick::moved", errors)), 2, errors)


class Manual(unittest.TestCase):
    pages = [*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")]

    def test_every_cpp_block_comes_from_a_file_that_the_tests_run(self):
        def words(text):
            return " ".join(text.split())

        compiled = [words(path.read_text()) for folder in ("examples", "tests/manual")
                    for path in (SOURCE / folder).rglob("*pp")]
        for page in self.pages:
            for block in re.findall(r"```cpp\n(.*?)```", page.read_text(), re.DOTALL):
                self.assertTrue(any(words(block) in source for source in compiled), f"{page.name}:\n{block}")

    def test_every_link_leads_to_a_file(self):
        for page in self.pages:
            for target in re.findall(r"\]\((?!https?:|#)([\w./-]+)[)#]", page.read_text()):
                self.assertTrue((page.parent / target).exists(), f"{page.name}: {target}")
