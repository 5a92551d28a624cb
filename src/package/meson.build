# What users build against: the headers, a pkg-config file and a CMake package.

# A module's header may include that of another.
has_headers = modules + {'tls': modules['tls'] or modules['redis'], 'http': modules['websocket']}
left_out = []
foreach name, wanted : has_headers
  left_out += wanted ? [] : name
endforeach
install_subdir('../../include/cotick',
  install_dir: get_option('includedir'),
  exclude_directories: left_out,
  exclude_files: 'meson.build',
)

import('pkgconfig').generate(cotick_lib, description: 'A C++20 coroutine scheduler for game servers')

cmake_dir = get_option('libdir') / 'cmake' / 'cotick'
# Written out, because Meson's own helper would make every build need CMake.
configure_file(
  input: 'cotickConfigVersion.cmake.in',
  output: 'cotickConfigVersion.cmake',
  configuration: {'VERSION': meson.project_version()},
  install_dir: cmake_dir,
)
install_data('cotickConfig.cmake', install_dir: cmake_dir)
