# shellcheck shell=sh
# Checks of a release's settings, for release.sh and push.sh to source.

fail() {
	printf 'release: %s\n' "$*" >&2
	exit 1
}

# expect NAME VALUE PATTERN DESCRIPTION fails unless the whole value matches. The settings end up
# in YAML, in sed commands and in the linker's flags, so the patterns allow nothing that needs quoting.
expect() {
	printf '%s\0' "$2" | LC_ALL=C grep -Eqzx -e "$3" || fail "$1 must be $4, not '$(printf %s "$2" | tr -c '[:print:]' '?')'"
}

expect_url() {
	expect "$1" "$2" 'https?://[A-Za-z0-9.-]+(:[0-9]+)?(/[A-Za-z0-9._~%+-]+)*' "a web address such as $3"
}

# A version must suit Go, Helm and krew, and be an image's tag without its "v".
expect_version() {
	number='(0|[1-9][0-9]*)'
	part="($number|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
	expect VERSION "${VERSION-}" "v$number\\.$number\\.$number(-$part(\\.$part)*)?" 'like v0.2.0 or v0.2.0-rc.1'
	expect VERSION "$VERSION" 'v[01]\..*' "below v2, which Go allows only in a module whose path ends in /v2"
}

expect_image_repository() {
	expect IMAGE_REPOSITORY "${IMAGE_REPOSITORY-}" '(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+)(:[0-9]+)?(/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)+' \
		'a registry and a name in lower case with no tag, such as registry.example.com/team/nodefit'
}

# need PROGRAM... names all that are missing at once.
need() {
	missing=
	for program; do
		command -v "$program" >/dev/null || missing="$missing $program"
	done
	[ -z "$missing" ] || fail "these programs are needed, and not on PATH:$missing"
}
