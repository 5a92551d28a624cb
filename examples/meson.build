# The benchmarks share the command line of the examples, and may be built without them.
has_examples = cpp.has_header('CLI/CLI.hpp', required: get_option('examples'))
has_benchmarks = cpp.has_header('CLI/CLI.hpp', required: get_option('benchmarks'))
if has_examples or has_benchmarks
  flags_lib = static_library('flags', 'common/flags.cpp', dependencies: fmt_dep, override_options: ['optimization=0'])
endif

programs = {}
if not has_examples
  subdir_done()
endif

program_dep = declare_dependency(link_with: flags_lib, include_directories: '.', dependencies: [cotick_dep, fmt_dep])

# The tests run the game itself in a simulation.
game_dep = declare_dependency(
  link_with: static_library('game', 'arena/bot.cpp', 'arena/hub.cpp', 'arena/room.cpp', 'arena/world.cpp',
    dependencies: program_dep),
  dependencies: program_dep,
)

arena_sources = files('arena/main.cpp')
if modules['websocket']
  page = {'PAGE': import('fs').read('arena/page.html')}
  arena_sources += [files('arena/web.cpp'), configure_file(input: 'arena/page.hpp.in', output: 'arena_page.hpp', configuration: page)]
endif
if modules['redis']
  arena_sources += files('arena/redis_link.cpp')
endif

programs += {
  'arena': executable('arena', arena_sources, dependencies: game_dep),
  'bots': executable('bots', 'arena/bots_main.cpp', dependencies: game_dep),
}
foreach name : ['first', 'echo', 'message_echo', 'udp_echo', 'chat']
  programs += {name: executable(name, name + '.cpp', dependencies: program_dep)}
endforeach
