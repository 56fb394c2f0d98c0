# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Bash completion for ulnetctl, which knows its own commands and options.

_ulnetctl() {
	local line=${COMP_LINE:0:COMP_POINT} words
	# Bash's own words are split at the @ of a NID too.
	read -ra words <<<"$line"
	[[ $line != *[[:space:]] ]] || words+=("")
	mapfile -t COMPREPLY < <("${1/#\~/$HOME}" --complete "${words[@]:1}" 2>/dev/null)
	[[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
	return 0
}

complete -o default -F _ulnetctl ulnetctl
