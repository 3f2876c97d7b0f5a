#!/usr/bin/env bash
# Packs a release archive and its checksum. The same binary and commit give the same bytes.
set -euo pipefail

usage() {
    cat <<'END'
Usage: scripts/release.sh [--binary FILE] [--target TRIPLE] [--out DIR]

Writes toprope-VERSION-TARGET.tar.gz and its .sha256. Needs GNU tar.

  --binary FILE    pack this binary and build nothing
  --target TRIPLE  default: rustc's host. The binary must run here, since it writes its own completions
  --out DIR        default: target/dist

Files are dated SOURCE_DATE_EPOCH, or else as the last commit.
END
}

fail() {
    echo "error: $1" >&2
    exit "${2:-1}"
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
binary='' target='' out=$root/target/dist
while (($#)); do
    case $1 in
        -h | --help) usage && exit ;;
        --binary) binary=${2-} ;;
        --target) target=${2-} ;;
        --out) out=${2-} ;;
        *) fail "unknown argument $1; see --help" 2 ;;
    esac
    [[ -n ${2-} ]] || fail "$1 needs a value" 2
    shift 2
done

[[ -n $target ]] || target=$(rustc --print host-tuple)
[[ $target =~ ^[[:alnum:]_.-]+$ ]] || fail "$target is not a target triple" 2
date=${SOURCE_DATE_EPOCH:-$(git -C "$root" log -1 --format=%ct)} || fail "outside a checkout, set SOURCE_DATE_EPOCH"
documents=("$root"/{README.md,LICENSE-APACHE,LICENSE-MIT})
for document in "${documents[@]}"; do
    [[ -f $document ]] || fail "$document is missing"
done

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
umask 022

if [[ -z $binary ]]; then
    # Panic messages hold source paths, which would otherwise tell of the machine that built it.
    remap="['--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo', '--remap-path-prefix=$root=toprope']"
    (cd "$root" && cargo build --release --locked -p toprope-cli --target "$target" --target-dir target \
        --config "build.rustflags = $remap")
    binary=$root/target/$target/release/toprope
fi

[[ -f $binary ]] || fail "$binary is not a file"
install -m 755 -- "$binary" "$stage/toprope"
version=$("$stage/toprope" --version) || fail "$binary does not run here"
[[ $version =~ ^toprope\ ([[:alnum:].+-]+)$ ]] || fail "$binary is not Toprope"
name=toprope-${BASH_REMATCH[1]}-$target

mkdir -p -- "$stage/$name"/{completions,man} "$out"
out=$(cd -- "$out" && pwd)
cd "$stage/$name"
mv ../toprope .
install -m 644 "${documents[@]}" .
./toprope completions bash >completions/toprope.bash
./toprope completions zsh >completions/_toprope
./toprope completions fish >completions/toprope.fish
./toprope completions man >man/toprope.1

cd "$stage"
tar --create --format=ustar --sort=name --mtime="@$date" --owner=0 --group=0 --numeric-owner "$name" |
    gzip --no-name >"$name.tar.gz"
sha256sum "$name.tar.gz" >"$name.tar.gz.sha256"
mv "$name.tar.gz" "$name.tar.gz.sha256" "$out"
echo "$out/$name.tar.gz"
