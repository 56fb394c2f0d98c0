# SPDX-License-Identifier: BSD-3-Clause
project(
  'ulnet',
  'c',
  version: '0.2.0',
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

# A parent project gets only the library, unless it asks for more.
with_programs = get_option('programs').disable_auto_if(meson.is_subproject()).allowed()
with_tests = get_option('tests').disable_auto_if(meson.is_subproject()).require(
  with_programs,
  error_message: 'the tests run the programs',
).allowed()

# Each directory adds its files, and the libraries that they need.
lib_sources = []
lib_system_deps = []
subdir('drivers')
subdir('lib')
if with_programs
  subdir('app')
endif
subdir('spdk')
if not meson.is_subproject()
  subdir('doc')
endif
if with_tests
  subdir('examples')
  subdir('devtools')
  subdir('test')
endif
