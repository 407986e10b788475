#!/bin/sh
# Packs files of a folder into a .tar.gz or a .zip, from the top of the checkout. The archive has no
# names or times of this machine, so that the same source gives the same archive.
# Usage: archive.sh ARCHIVE FOLDER FILE...
set -eu
archive=$1 folder=$2
shift 2

time=@${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
case $archive in
*.zip) (cd "$folder" && chmod u=rwX,go=rX "$@" && touch -d "$time" "$@" && TZ=UTC zip -qX - "$@") >"$archive" ;;
*) tar -C "$folder" --sort=name --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --mtime="$time" -czf "$archive" "$@" ;;
esac
