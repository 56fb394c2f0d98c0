# SPDX-License-Identifier: BSD-3-Clause
example_hello = executable('hello', 'hello.c', dependencies: ulnet_dep)
