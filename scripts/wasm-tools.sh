# Sourced from the top of the checkout: installs what builds for WebAssembly, and puts it on PATH.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/marquetry
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}/wasm PATH="$tools/bin:$PATH"

# It has to be of the version that the crate is. Its own lock file names crates that some mirrors lack.
bindgen=$(sed -n '/^name = "wasm-bindgen"$/{n;s/version = "\(.*\)"/\1/p}' crates/web/Cargo.lock)
cargo install --quiet --debug --root "$tools" --target-dir "$tools/build" "wasm-bindgen-cli@$bindgen"
rm -rf "$tools/build"

target=wasm32-unknown-unknown
if [ ! -d "$(rustc --print target-libdir --target $target)" ]; then
    if command -v micromamba >/dev/null; then
        # A standard library fits only its own compiler, so the pair stands beside the main toolchain.
        [ -d "$tools/wasm/lib/rustlib/$target" ] ||
            micromamba create --yes --quiet --prefix "$tools/wasm" --channel conda-forge rust=1.96.0 rust-std-$target=1.96.0
        export PATH="$tools/wasm/bin:$PATH"
    else
        rustup target add $target
    fi
fi
export CARGO_BUILD_TARGET=$target

# need COMMAND PACKAGE
need() {
    command -v "$1" >/dev/null && return
    if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
        echo "Install $2, for $1." >&2
        exit 1
    fi
    apt-get update --quiet >/dev/null
    apt-get install --yes --quiet "$2" >/dev/null
}
need node nodejs
# zstd is C, which only LLVM compiles for this target.
need clang clang
need llvm-ar llvm
