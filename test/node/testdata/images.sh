# Runs "make image" with no registry, on base images made of this machine's files,
# and leaves the results in FOLDER as archives. Run it from the top of the checkout.
# Usage: images.sh FOLDER
set -eu
out=$1
export CONTAINERS_STORAGE_CONF="$out/storage.conf" TMPDIR="$out"
printf '[storage]\ndriver = "vfs"\ngraphroot = "%s/graph"\nrunroot = "%s/run"\n' "$out" "$out" >"$CONTAINERS_STORAGE_CONF"

# commit NAME FOLDER [SETTING...]
commit() {
	name=$1 container=$(buildah from scratch)
	buildah add --quiet "$container" "$2" / >/dev/null
	shift 2
	buildah config "$@" "$container"
	buildah commit --quiet --rm "$container" "localhost/$name:1" >/dev/null
}

# The toolchain is mounted. Its modules keep their path, so that the build cache serves.
goroot=$(go env GOROOT) modules=$(go env GOMODCACHE)
mkdir -p "$out/go/tmp"
for link in bin sbin lib lib64; do ln -s "usr/$link" "$out/go/$link"; done
commit go "$out/go" --env "PATH=$goroot/bin:/usr/bin" --env GOCACHE=/cache --env "GOMODCACHE=$modules" --env GOPROXY=off

mkdir -p "$out/base/bin"
# shellcheck disable=SC2046 # one word for each library
cp --parents --dereference $(ldd /bin/true | grep -o '/[^ ]*') "$out/base"
commit glibc "$out/base" --env PATH=/usr/local/bin:/bin

cp "$(command -v busybox)" "$out/base/bin"
for program in cat chroot ls rm sh sleep stat touch; do ln -s busybox "$out/base/bin/$program"; done
commit pause "$out/base" --env PATH=/usr/local/bin:/bin --entrypoint '["/bin/sleep", "2147483647"]'

make image ENGINE=buildah IMAGE_FLAGS="--isolation chroot --pull-never --layers \
	--volume /usr:/usr:ro --volume $goroot:$goroot:ro --volume $modules:$modules:ro --volume $(go env GOCACHE):/cache \
	--build-arg GO_IMAGE=localhost/go:1 --build-arg BASE_IMAGE=localhost/glibc:1 --build-arg SHELL_IMAGE=localhost/pause:1 \
	--build-arg GOFLAGS=-buildvcs=false"

for image in $(buildah images --format '{{.Name}}:{{.Tag}}' | grep -E '^localhost/(nodefit|pause):'); do
	buildah push --quiet "$image" "docker-archive:$out/${image##*:}.tar:$image"
done
