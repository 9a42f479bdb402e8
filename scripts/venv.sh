# Sourced from the top of the checkout: makes a virtual environment and puts it on PATH.
venv=${MARQUETRY_VENV:-$PWD/.venv}
[ -x "$venv/bin/python" ] || python3 -m venv "$venv"
export PATH="$venv/bin:$PATH"
pip install --quiet --disable-pip-version-check --requirement scripts/requirements.txt
