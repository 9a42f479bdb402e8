# Sourced from the top of the checkout: keeps builds and tools outside it, so that a new clone reuses them.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/marquetry
export CARGO_TARGET_DIR=$cache/target MARQUETRY_VENV=$cache/venv

# Cargo goes by file times, and would take another checkout's newer build for this one's.
git ls-files -z '*.rs' '*.md' | xargs -0 touch
