#!/usr/bin/env bash
# Lints all TypeScript and Python in the repository, and checks the types of all but tests. Then packs each SDK,
# installs it in an empty folder outside the checkout, and tests it there against BINARY, as well as `toprope acp`.
# Needs Node 20 and Python 3.11, or later.
set -euo pipefail

if [[ $# -ne 1 || ! -f $1 || ! -x $1 ]]; then
  echo "usage: sdk/check.sh BINARY (a built toprope)" >&2
  exit 2
fi
repo=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'wait; rm -rf "$scratch"' EXIT
tools=$repo/target/sdk-tools

# The examples look for it on PATH, by this name.
mkdir "$scratch/bin"
export TOPROPE_BINARY=$scratch/bin/toprope
cp "$1" "$TOPROPE_BINARY"
export npm_config_package_lock=false npm_config_audit=false npm_config_fund=false npm_config_update_notifier=false
export PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONDONTWRITEBYTECODE=1 RUFF_NO_CACHE=true

python3 "$repo/sdk/generate.py" --check

check_typescript() {
  cd "$repo/sdk/typescript"
  npm install
  (cd "$repo" && sdk/typescript/node_modules/.bin/biome ci --error-on-warnings)
  # Packing compiles it, under tsc's strict checks.
  rm -rf dist
  npm pack --pack-destination "$scratch" --loglevel=warn
  mkdir "$scratch/node"
  cp -R test examples "$scratch/node"
  cd "$scratch/node"
  echo '{"private": true}' >package.json
  npm install "$scratch"/toprope-sdk-*.tgz
  node --test --test-reporter=spec --test-timeout=120000 test/sdk.test.mjs
}

check_python() {
  [[ -x $tools/bin/pip ]] || python3 -m venv "$tools"
  cd "$repo/sdk/python"
  "$tools/bin/pip" install --quiet --requirement requirements-dev.txt
  "$tools/bin/ruff" check "$repo"
  "$tools/bin/ruff" format --check "$repo"/{sdk,scripts,bench}
  "$tools/bin/mypy" --cache-dir "$tools/mypy-cache" src examples ../generate.py "$repo"/{scripts,bench}
  "$tools/bin/pip" wheel --quiet --no-deps --wheel-dir "$scratch" .
  python3 -m venv --without-pip "$scratch/python"
  "$tools/bin/pip" --python "$scratch/python" install --quiet --constraint requirements-dev.txt "$scratch"/toprope-*.whl
  cp -R tests examples "$scratch/python"
  cd "$scratch/python"
  bin/python -m unittest discover --verbose --start-directory tests
}

check_acp() {
  cd "$repo/crates/acp/tests/client"
  npm install
  node --test --test-reporter=spec --test-timeout=120000 acp.test.mjs
}

parts=(typescript python acp)
pids=()
for part in "${parts[@]}"; do
  "check_$part" >"$scratch/$part.log" 2>&1 &
  pids+=($!)
done
status=0
for index in "${!parts[@]}"; do
  outcome=passed
  wait "${pids[index]}" || { outcome=FAILED && status=1; }
  cat "$scratch/${parts[index]}.log"
  echo "== ${parts[index]}: $outcome"
done
exit "$status"
