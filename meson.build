project('cotick', 'cpp',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=3', 'default_library=static'],
)

cpp = meson.get_compiler('cpp')
fmt_dep = dependency('fmt', version: '>= 9', include_type: 'system')
threads_dep = dependency('threads')

subdir('src')
subdir('include/cotick')
subdir('src/package')

if not meson.is_subproject()
  subdir('examples')
  subdir('bench')
  subdir('tests')
endif
