# SPDX-License-Identifier: BSD-3-Clause
project(
  'ulnet',
  'c',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'buildtype=release', 'debug=true', 'warning_level=2', 'b_ndebug=if-release'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-Wshadow',
  '-Wconversion',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wformat=2',
  '-Wundef',
  '-Wvla',
  '-Wwrite-strings',
  '-Wpointer-arith',
  language: 'c',
)

public_includes = include_directories('lib/include')
private_includes = include_directories('lib/include', 'lib', 'drivers')

# Each directory adds its files.
lib_sources = []
subdir('drivers')
subdir('lib')
subdir('app')
subdir('examples')
subdir('devtools')
subdir('test')
