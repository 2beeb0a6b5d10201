#!/bin/sh
# Generates both clients in the folder $1, checks their types, and runs that folder's start.py and start.ts.
set -eu
here=$PWD
description=$here/../../openapi.yaml
PATH=$DALSEGNO_TEST_CLIENTS/python/bin:$here/generators/node_modules/.bin:$PATH
cd "$1"

# It knows neither type, and both are text.
echo '{"content_type_overrides": {"application/yaml": "text/plain", "application/openmetrics-text": "text/plain"}}' >generator.json
openapi-python-client generate --path "$description" --meta none --output-path dalsegno_client --config generator.json --fail-on-warning >&2
test "$(find dalsegno_client/api -name '[a-z]*.py' | wc -l)" = "$(grep -c ' operationId: ' "$description")"
# That module is the generator's own, the same for every API.
printf '[mypy]\n[mypy-dalsegno_client.client]\nignore_errors = true\n' >mypy.ini
mypy --strict --no-warn-redundant-casts --cache-dir /dev/null dalsegno_client start.py >&2
python start.py
python "$here/generators/round_trip.py" "$2"

ln -s "$here/generators/node_modules" .
echo '{"type": "module"}' >package.json
openapi-typescript "$description" --output api.d.ts >&2
cp "$here/generators/types.ts" .
tsc --strict --target es2022 --module nodenext start.ts types.ts >&2
node start.js
